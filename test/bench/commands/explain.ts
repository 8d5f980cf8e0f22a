import { BINARY } from "../../../scripts/build.ts";
import { ref } from "../../harness/index.ts";
import { recordOf, startRecorder } from "../../harness/recorder.ts";
import { shell } from "../../interop/argo/workflows.ts";
import { PATIENCE, type Section } from "../section.ts";
import { installPrograms, meter, STOCK, startPeer } from "./timing.ts";

/** `explain` on a real Workflow that has failed after a good run, with history on. */
export const explain: Section = async (t, show) => {
  const peer = await startPeer(t);
  if (!peer) return;
  const programs = await installPrograms(t);
  const recorder = await startRecorder(t.cluster, t.namespace, {}, { program: [BINARY] });
  t.defer(() => recorder.kill("SIGKILL"));
  let name = "";
  for (const script of ["true", "seq 300; echo no such table; exit 3"]) {
    const steps = ["extract", "load"].map((step) => [{ name: step, template: step }]);
    const templates = [
      { name: "main", steps },
      { name: "extract", container: shell("true") },
      { name: "load", container: shell(script) },
    ];
    const metadata = { generateName: "etl-" };
    ({ name } = (
      await t.api.create({ ...ref("Workflow"), metadata, spec: { entrypoint: "main", templates } })
    ).metadata);
    await recordOf(t.api, name, 1, PATIENCE);
  }
  const pod = (await t.api.list("Pod", { fieldSelector: "status.phase=Failed" }))[0].metadata.name;
  const here = (...command: string[]) => [...command, "-n", t.namespace];
  const stock = [here(peer.argo, "get", name), here("kubectl", "describe", "pod", pod), here("kubectl", "logs", pod)];
  const says = "no such table";
  const contenders = Object.fromEntries([
    [STOCK, { commands: stock, says }],
    ...Object.entries(programs).map(([how, program]) => [how, { commands: [here(program, "explain", name)], says }]),
  ]);
  for (const delayMs of [0, 50]) {
    const median = await meter(t, contenders, 15, { delayMs });
    const { seconds: value } = median(STOCK);
    for (const how of Object.keys(programs)) {
      const measure = `explain, ${how}, ${delayMs} ms a round trip, median of 15`;
      show({ measure, value: median(how).seconds, unit: "s", target: value / 2, peer: { name: STOCK, value } });
    }
  }
  const others = [
    ...[
      ["explain", name, "--time"],
      ["explain", name, "--html=-"],
      ["logs", name],
    ],
    ...[["runs"], ["stuck"], ["usage"], ["report"]],
  ];
  for (const args of others) {
    const each = Object.entries(programs).map(([how, program]) => [
      how,
      { commands: [here(program, ...args)], says: "" },
    ]);
    const median = await meter(t, Object.fromEntries(each), 5);
    const measure = `${args.filter((word) => word !== name).join(" ")}, from npm, median of 5`;
    show({
      measure,
      value: median("from npm").seconds,
      unit: "s",
      peer: { name: "compiled", value: median("compiled").seconds },
    });
  }
};
