import { expect, test } from "bun:test";
import { parseConfig } from "../../harness/parse-config.ts";
import { ask, at, cause, event, exited, listStuck, meta, pod, show, waiting } from "./objects.ts";

const listed = async (objects, config?) =>
  (await listStuck(objects, config)).runs.map(({ kind, name, verdict }) => `${kind}/${name} ${verdict}`);

test("a CronWorkflow that cannot submit is stuck for both commands, and one that is not due is not listed", async () => {
  const conditions = [{ type: "SubmissionError", status: "True", message: "template nightly not found" }];
  const cronworkflows = [{ metadata: meta("bad"), status: { conditions } }, { metadata: meta("good") }];
  expect(await ask("bad", { cronworkflows })).toMatchObject({ verdict: "stuck", cause: cause("SubmissionFailed") });
  expect(await listed({ cronworkflows })).toEqual(["CronWorkflow/bad stuck"]);
  expect(await listed({ cronworkflows, pods: 403 })).toEqual(["CronWorkflow/bad stuck"]);
});

test("a schedule's stuck run is listed once, as itself", async () => {
  const objects = {
    cronjobs: [{ metadata: meta("nightly"), spec: { schedule: "@daily" } }],
    jobs: [{ metadata: meta("nightly-1", "CronJob/nightly"), status: { active: 1 } }],
    pods: [pod(meta("p", "Job/nightly-1"), "Pending", { main: waiting("InvalidImageName") })],
  };
  expect(await ask("nightly", objects)).toMatchObject({ verdict: "stuck" });
  expect(await listed(objects)).toEqual(["Job/nightly-1 stuck"]);
});

test("a Job whose pods may not be read is stuck for both, by the agent's Event on it", async () => {
  const annotations = { "stepwarden/pod": "p", "stepwarden/pod-uid": "p", "stepwarden/kind": "found" };
  const found = event("Job/load", "ImagePullFailed", "ImagePullFailed: no.");
  const events = [{ ...found, source: { component: "stepwarden" }, metadata: { annotations } }];
  const jobs = [{ metadata: meta("load"), status: { startTime: at(0), active: 1 } }];
  expect(await listed({ jobs, events, pods: 403 })).toEqual(["Job/load stuck"]);
});

test("both go by the configured waits, and by a policy's in its namespace alone", async () => {
  const created = pod(meta("p", "Job/load"), "Pending", { main: { waiting: {} } });
  created.status.containerStatuses[0].containerID = "containerd://1";
  const objects = { pods: [created], jobs: [{ metadata: meta("load"), status: { active: 1 } }] };
  const rules = { ContainerNotStarted: { after: "30s" } };
  const verdictWith = async (file) => (await ask("load", objects, await parseConfig(file))).verdict;
  expect(await verdictWith({})).toBe("waiting");
  expect(await verdictWith({ rules })).toBe("stuck");
  expect(await verdictWith({ policies: [{ namespaces: ["ci"], rules }] })).toBe("stuck");
  expect(await verdictWith({ policies: [{ namespaces: ["other"], rules }] })).toBe("waiting");
});

test("pods are told together by what their findings are about, however each is worded", async () => {
  const reported = (name, subject, summary) => {
    const findings = [{ reason: "ContainerOOMKilled", message: "", container: "main", subject, summary }];
    const report = JSON.stringify({ version: 1, node: "n1", pod: name, uid: name, time: at(9), findings });
    return pod(meta(name, "Workflow/etl", { annotations: { "stepwarden/finding": report } }), "Failed", {
      main: exited(137),
    });
  };
  const pods = [
    reported("a", "1Gi", "it held 1000Mi."),
    reported("b", "1Gi", "it held 990Mi."),
    reported("c", "2Gi", "it held 1000Mi."),
  ];
  const lines = await show("etl", { workflows: [{ metadata: meta("etl") }], pods });
  expect(lines.flatMap((line) => /^(Cause|Also|Step +\w+| {2,}\w+)/.exec(line)?.[0].split(" ").at(-1) ?? [])).toEqual([
    "Cause",
    "a",
    "b",
    "Also",
    "c",
  ]);
});
