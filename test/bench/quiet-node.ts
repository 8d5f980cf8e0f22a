import { BINARY } from "../../scripts/build.ts";
import { IMAGE_ENV } from "../../scripts/image.ts";
import { inLanes } from "../harness/suite.ts";
import { PATIENCE, range, type Section, TUNING } from "./section.ts";
import { millicores } from "./usage.ts";

const PODS = 110;
const SCRIPT = "echo step 1/9; echo 1/9 >$ARGO_PROGRESS_FILE; exec sleep 9000";

/** This build, and the one that `PREVIOUS_BIN` names, watch the same quiet pods side by side. */
export const quietNode: Section = async (t, show) => {
  const start = async (program: string) =>
    (await t.startAgent({ program: [program], env: { ...IMAGE_ENV, ...TUNING } })).pid as number;
  const pids = await Promise.all([BINARY, process.env.PREVIOUS_BIN ?? []].flat().map(start));
  await inLanes(range(PODS), 10, async (index) => {
    const pod = await t.argoPod({ workflow: "quiet", step: `s${index}`, script: SCRIPT });
    await t.executorResult(pod);
    await t.waitForContainer(pod, "main", "running", PATIENCE);
  });
  await Bun.sleep(35_000);
  for (const measure of [`CPU, ${PODS} quiet pods, the first two minutes`, "  the next two"]) {
    const cpu = pids.map((pid) => millicores(pid));
    await Bun.sleep(120_000);
    const [value, previous] = cpu.map((read) => read());
    const peer = previous === undefined ? undefined : { name: "the previous build", value: previous };
    show({ measure, value, unit: "millicores", target: previous, peer });
  }
};
