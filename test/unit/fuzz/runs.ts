import assert from "node:assert/strict";
import * as fc from "fast-check";
import { renderExplainPage } from "../../../agent/cli/page/explain-page.tsx";
import { explainLines } from "../../../agent/cli/view/explain.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { timeLines } from "../../../agent/cli/view/time.ts";
import { explain } from "../../../agent/cluster/explain.ts";
import { ENGINES } from "../../../agent/engines/index.ts";
import { eventsFactOf } from "../../../agent/model/snapshot/events-fact.ts";
import { kubeletEviction } from "../../../agent/model/snapshot/kubelet-eviction.ts";
import { containerObstacle, pullObstacle, volumeObstacle } from "../../../agent/model/snapshot/obstacles.ts";
import { toSnapshot } from "../../../agent/model/snapshot/snapshot.ts";
import { parseTarget } from "../../../agent/runs/target.ts";
import * as names from "../../../proto/names.ts";
import { captured } from "../explain/captured.ts";
import { clusterOf, DEFAULTS, event, NOW_MS } from "../explain/objects.ts";
import { assertPrintable, target } from "./target.ts";
import { listFixtures, listLeaves, mutated, pick } from "./texts.ts";

/** An engine may quote a whole parameter or result in a message. */
const LONGEST = 256 * 1024;
const KINDS = ["workflows", "pipelineruns", "taskruns", "jobs"];

const fixtures = listFixtures("runs/{argo,tekton,job}/*.json").map((path) =>
  path.slice("runs/".length, -".json".length),
);
const runs = Object.fromEntries(await Promise.all(fixtures.map(async (name) => [name, await captured(name)])));

const listMessages = (run) => listLeaves(run).filter(({ holder, key }) => key === "message" || holder === run.logs);
const allMessages = Object.values(runs)
  .flatMap(listMessages)
  .map(({ value }) => String(value));
const anyMessage = mutated(allMessages, LONGEST);

/** A real run, with one of its messages changed wherever it occurs: into a variant of itself, or of any other. */
const changedRun = pick(fixtures.filter((name) => listMessages(runs[name]).length > 0)).chain((fixture) =>
  pick(listMessages(runs[fixture]).map(({ value }) => String(value))).chain((from) =>
    fc.record({
      fixture: fc.constant(fixture),
      from: fc.constant(from),
      to: fc.oneof(mutated([from], LONGEST), anyMessage),
    }),
  ),
);

function pump(fixture: string, place: RegExp, unit: string) {
  const from = String(listMessages(runs[fixture]).find(({ value }) => place.test(String(value))).value);
  return { fixture, from, to: from.replace(place, `${unit.repeat(LONGEST)},`) };
}

const realPods = Object.values(runs).flatMap((run) => run.pods ?? []);
/** Without its variables, an Argo pod's step is read from its annotations. */
const pods = [
  JSON.parse(JSON.stringify(runs["argo/delays"].pods[0], (key, value) => (key === "env" ? undefined : value))),
  ...realPods,
];
const OUR_ANNOTATIONS = {
  [names.PROGRESS_FILE_ANNOTATION]: "/scratch/progress",
  [names.PROGRESS_FROM_ANNOTATION]: "log",
  [names.STALL_AFTER_ANNOTATION]: "1h30m",
  [names.TEMPLATE_ANNOTATION]: "nightly",
  [names.MAIN_CONTAINERS_ANNOTATION]: "main, step-work",
  [names.CEILING_ANNOTATION]: "2Gi",
};
const annotatedPod = pick([...pods.keys()]).chain((pod) =>
  pick(Object.entries<string>({ ...OUR_ANNOTATIONS, ...pods[pod].metadata.annotations })).chain(([key, value]) =>
    fc.record({ pod: fc.constant(pod), key: fc.constant(key), value: mutated([value], LONGEST) }),
  ),
);

export async function explainAndShow(name: string, objects) {
  const answer = await explain(clusterOf(objects), parseTarget([name]), DEFAULTS);
  const terminal = new Terminal(100, false);
  assertPrintable([...explainLines(answer, terminal, objects.nowMs), ...timeLines(answer, terminal)], Infinity);
  renderExplainPage(answer, objects.nowMs);
  return answer;
}

const KUBELET_MESSAGES = [
  'Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "ab12": plugin type="bridge" failed (add): no IP addresses available in range set: 10.0.0.1-10.0.0.9',
  'Failed to create pod sandbox: rpc error: code = Unknown desc = failed to start sandbox "ab12": runc create failed: unable to start container process: write /proc/sys/net/x: invalid argument',
  'MountVolume.SetUp failed for volume "token" : secret "absent" not found',
  "Unable to attach or mount volumes: unmounted volumes=[data], unattached volumes=[data]: timed out waiting for the condition",
  'Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) other',
  'Failed to pull image "app:v9": rpc error: code = NotFound desc = failed to resolve reference "docker.io/library/app:v9": not found',
  'Error: failed to create containerd task: exec: "absent": executable file not found in $PATH: unknown',
  "Error: couldn't find key a in Secret ci/absent",
  "Startup probe failed: HTTP probe failed with statuscode: 500",
  'Usage of EmptyDir volume "scratch" exceeds the limit "1Mi". ',
  'Container main exceeded its local ephemeral storage limit "1Mi". ',
  "The node was low on resource: memory. Threshold quantity: 100Mi, available: 90Mi. Container main was using 2Gi, request is 0.",
];
const KUBELET_REASONS = [
  "FailedCreatePodSandBox",
  "FailedMount",
  "FailedAttachVolume",
  "Failed",
  "Pulling",
  "Unhealthy",
];

export const RUN_TARGETS = {
  "engines' messages": target(
    changedRun,
    async ({ fixture, from, to }) => {
      const run = structuredClone(runs[fixture]);
      for (const { holder, key, value } of listMessages(run)) if (value === from) holder[key] = to;
      const { kind, metadata } = KINDS.flatMap((plural) => run[plural] ?? []).find(
        ({ metadata }) => !metadata.ownerReferences,
      );
      const { cause, steps, notes } = await explainAndShow(`${kind.toLowerCase()}/${metadata.name}`, run);
      for (const { summary, fix, details } of [cause, ...steps.map((step) => step.cause), ...notes].filter(Boolean)) {
        assertPrintable([summary, fix, ...(details ?? [])], 2000);
        assert.doesNotMatch(
          `${summary} ${fix ?? ""}`.replace(/"[^"]*"/g, ""),
          to.includes("undefined") ? /\[object / : /undefined|\bNaN\b|\[object /,
        );
      }
    },
    [
      pump("job/load", /(?<=requested: )/, "x"),
      pump("argo/late-for-node", /(?<=nodes are)/, " "),
      pump("argo/delays", /(?=" in .* including waiting)/, "("),
      pump("argo/run-late-for-lock", /(?<=Mutex\/)/, "\x1b"),
    ],
  ),

  "a pod's annotations": target(
    annotatedPod,
    ({ pod, key, value }) => {
      const { metadata } = pods[pod];
      const snapshot = toSnapshot(
        { ...pods[pod], metadata: { ...metadata, annotations: { ...metadata.annotations, [key]: value } } },
        ENGINES,
      );
      assertPrintable(
        listLeaves(snapshot).map(({ value }) => String(value ?? "")),
        1024,
      );
    },
    [{ pod: 0, key: "workflows.argoproj.io/node-name", value: "(".repeat(LONGEST) }],
  ),

  "the kubelet's messages": target(
    mutated(KUBELET_MESSAGES, LONGEST),
    (message) => {
      const events = KUBELET_REASONS.map((reason) => event("Pod/p", reason, message));
      const read = [kubeletEviction, containerObstacle, pullObstacle, volumeObstacle].map((parse) => parse(message));
      const leaves = listLeaves([read, ...events.map((each) => eventsFactOf([each], NOW_MS))]);
      assertPrintable(
        leaves.map(({ value }) => String(value ?? "")),
        1000,
      );
    },
    ["Unable to mount volumes".repeat(50_000)],
  ),
};
