import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { BINARY } from "../../scripts/build.ts";
import { IMAGE_ENV } from "../../scripts/image.ts";
import { inLanes } from "../harness/suite.ts";
import { PATIENCE, range, type Section, TUNING } from "./section.ts";
import { memoryMiB, millicores } from "./usage.ts";

const PODS = 110;
const SECONDS = 20;
/** What Argo leaves in a step's volumes, but for the size of its executor. */
const FILLS =
  "cd /scratch; mkdir -p ctr/main; touch template argoexec ctr/main/combined ctr/main/stdout; exec sleep 9000";
const volumes = ["var-run-argo", "tmp-dir-argo"].map((name) => ({ name, emptyDir: {} }));
const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));

/** An agent that measures disk use, and one that cannot, watch the same pods side by side. */
export const disk: Section = async (t, show) => {
  const start = async (readKubeletDir: boolean) =>
    (await t.startAgent({ program: [BINARY], env: { ...IMAGE_ENV, ...TUNING }, config: { readKubeletDir } }))
      .pid as number;
  const pids = await Promise.all([false, true].map(start));
  const options = {
    script: FILLS,
    main: { volumeMounts },
    spec: { volumes },
    annotations: { "stepwarden/progress-file": undefined },
  };
  await inLanes(range(PODS), 16, async () => {
    await t.waitForContainer(await t.labelledPod(options), "main", "running", PATIENCE);
  });
  await Bun.sleep(12_000);
  const compare = async (measure: string, target: number, eachSecond = () => {}) => {
    const cpu = pids.map((pid) => millicores(pid));
    for (const _ of range(SECONDS)) await Bun.sleep(1000).then(eachSecond);
    const [off, on] = cpu.map((read) => read());
    show({ measure, value: on - off, unit: "millicores", target, peer: { name: "without, in all", value: off } });
  };
  await compare(`More CPU, ${PODS} quiet pods`, 0.5);
  const path = join(t.dir, "neighbour");
  const fd = openSync(path, "w");
  await compare("  while something else writes 10 MiB a second", 2, () => writeSync(fd, Buffer.alloc(10 * 2 ** 20)));
  closeSync(fd);
  const [off, on] = pids.map((pid) => memoryMiB(pid));
  show({ measure: "  more memory", value: on - off, unit: "MiB", peer: { name: "without, in all", value: off } });
};
