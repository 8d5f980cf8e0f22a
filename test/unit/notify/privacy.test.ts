import { expect, test } from "bun:test";
import { join } from "node:path";
import { readDefinitionError } from "../../../agent/engines/argo/definition-errors.ts";
import { RULES } from "../../../agent/engines/catalog.ts";
import { readControllerError } from "../../../agent/engines/tekton/controller-errors.ts";
import { containerFailed } from "../../../agent/model/causes/exits.ts";
import { namedRunId } from "../../../agent/model/kinds.ts";
import { noticeEnding } from "../../../agent/recorder/notify/notice.ts";
import { toSlackBody } from "../../../agent/recorder/notify/slack.ts";
import { fromStored } from "../../../agent/runs/findings.ts";
import { toOutwardCause } from "../../../agent/runs/outward.ts";
import { findPublicNames } from "../../../agent/runs/public-names.ts";
import { CAPTURED_RUNS } from "../../harness/capture.ts";
import { captured } from "../explain/captured.ts";
import { fakeClusters } from "../recorder/fake-cluster.ts";
import { HOOK } from "./scene.ts";

const newCluster = fakeClusters();
const AGENT = join(import.meta.dir, "../../../agent");
const CANARY = "canary";

/** By cause, the arguments that may leave: our own words, a kind, a quota, a right, or a container's or a node's name. */
const DISCLOSED = {
  ...Object.fromEntries(
    `oomKilled containerFailed timedOut ranOutOfTime createdPending badResponse volumeNotMounted limitRangeViolated
     admissionRefused creationFailed webhookDown disrupted nodeNotReady nodeSilent keptCrashing shmFull
     shmVolumeFull outputMissing executorFailed executorOrProgram rejected cancelIgnored
     memoryVolumeFull volumeFull nodeDiskFull heapShare memoryRefused rootReadOnly mountReadOnly workingDirOfRoot
     volumeDenied otherUsersFiles imageDenied wrongFormat windowsLineEndings noInterpreter noLibrary`
      .split(/\s+/)
      .map((name) => [name, [0]]),
  ),
  ...{ imageNotPulled: [1], readPullFailure: [1], scheduleBlocked: [0, 1], cancelUnknown: [0, 2] },
  ...{ startError: [0, 2, 3], containerNotCreated: [0, 2], resultUnwritten: [2], resultOfFailure: [2] },
  ...{ quotaFull: [0, 1, 2], quotaRequires: [0, 1, 2], quotaTooSmall: [0, 1, 3] },
  ...{ heapFixed: [0, 1], heapUnset: [0, 1, 2] },
  ...{ commandMissing: [1], commandNotExecutable: [1], ownContainersRefused: [0, 1] },
  ...{ badCronField: [0, 1], badSchedule: [1] },
};

test("no argument of any cause leaves the cluster, but those that are listed here", async () => {
  const shapes = [(text) => text, (text) => [text], (text) => ({ what: text, option: text, container: text })];
  const special = {
    unschedulable: [`${CANARY}0`, "too-large", `${CANARY}2`],
    crashLoop: [{ ...containerFailed("main", false, 1), summary: CANARY, fix: CANARY }],
    readPullFailure: [`image "${CANARY}0": not found`, `${CANARY}1`, `${CANARY}2`],
    scheduleMissed: [5],
  };
  const [leaks, untried] = [{}, []];
  let causes = 0;
  for (const path of new Bun.Glob("**/*.ts").scanSync(AGENT)) {
    if (!path.includes("/causes") || path.endsWith("/cause.ts")) continue;
    for (const [name, make] of Object.entries(await import(join(AGENT, path)))) {
      if (typeof make !== "function") continue;
      const tries = special[name]
        ? [special[name]]
        : Array.from({ length: 81 }, (_, mix) =>
            [0, 1, 2, 3].map((place) => shapes[Math.floor(mix / 3 ** place) % 3](`${CANARY}${place}`)),
          );
      const made = tries.flatMap((facts) => {
        try {
          const finding = make(...facts);
          // Arguments of the wrong shape may fail only here.
          finding?.outward?.(String);
          return [finding];
        } catch {
          return [];
        }
      });
      if (made.length === 0) untried.push(name);
      if (!made[0]?.reason) continue;
      causes += 1;
      const shown =
        JSON.stringify(
          made.filter(({ summary }) => typeof summary === "string").map((each) => toOutwardCause(each)),
        ).match(/canary\d?/g) ?? [];
      if (shown.length > 0) leaks[name] = [...new Set(shown)].sort().map((each) => Number(each.at(-1)));
    }
  }
  expect(causes).toBeGreaterThan(130);
  expect(untried).toEqual([]);
  expect(leaks).toEqual(DISCLOSED);
});

test("no text of a rule's finding leaves, even from a forged report, and each cause of a verdict has its own words", () => {
  const text = `${CANARY} <!here>`;
  const forged = {
    message: text,
    summary: text,
    fix: text,
    subject: text,
    cause: text,
    container: text,
    limitBytes: text,
  };
  const word = (reason) => toOutwardCause(fromStored({ ...forged, reason, class: "step" }));
  expect(JSON.stringify([...RULES.map(({ reason }) => reason), text, "constructor"].map(word))).not.toContain(CANARY);
  const unworded = RULES.filter(
    ({ reason, effect }) => /^blocks|damages/.test(effect) && word(reason).summary === word(text).summary,
  );
  expect(unworded.map(({ reason }) => reason)).toEqual([]);
  const killed = fromStored({ reason: "ContainerOOMKilled", summary: text, container: "main", limitBytes: 2 ** 30 });
  expect(toOutwardCause(killed)).toMatchObject({
    summary: 'container "main" was OOM-killed.',
    fix: expect.stringContaining("Try 1Gi."),
  });
});

test("an engine's known error keeps its sense without what it quotes", () => {
  const causes = [
    readDefinitionError(`Invalid 'when' expression '${CANARY} == 1': bad`),
    readControllerError(`tasks.tekton.dev "${CANARY}" not found`, false),
    readControllerError(`param \`env\` value: ${CANARY} is not in the enum list`, false),
  ];
  expect(causes.map((cause) => toOutwardCause(cause).summary)).toEqual([
    'the condition "…" cannot be evaluated.',
    'Task "…" does not exist.',
    'parameter "…" does not allow the value "…".',
  ]);
});

test("of the real runs, no message, parameter, command, image or loop item leaves", async () => {
  const MARKED = ["message", "value", "default", "result", "image", "source", "script", "when", "path", "key"];
  // The mark goes inside each quotation and at the end, so that most messages are still recognised.
  const mark = (text) => `${text.replace(/(["'`])([^"'`\s]+)\1/g, `$1$2${CANARY}$1`)} ${CANARY}`;
  const plant = (key, value) => {
    if (key === "displayName") return `${value}(0:${CANARY})`;
    if ((key === "command" || key === "args") && Array.isArray(value)) return value.map(mark);
    return MARKED.includes(key) && typeof value === "string" ? mark(value) : value;
  };
  const [posts, recorded] = [[], []];
  for (const path of new Bun.Glob("*/*.json").scanSync(CAPTURED_RUNS)) {
    const { logs: _, nowMs, ...objects } = await captured(path.replace(".json", ""));
    // The recorder starts first, and then the runs appear as they were captured.
    const c = newCluster(nowMs - 3600_000);
    const before = await c.startRecorder({ notify: [HOOK] });
    before.stop();
    await c.pass(3600);
    for (const [plural, all] of Object.entries(JSON.parse(JSON.stringify(objects), plant)))
      for (const object of all) c.put(plural, object);
    await c.startRecorder({ notify: [HOOK] });
    await c.pass(c.all("workflows").some(({ status }) => !status?.finishedAt) ? 130 : 10);
    posts.push(...c.posts);
    recorded.push(...c.records().filter(({ answer }) => JSON.stringify(answer.cause ?? "").includes(CANARY)));
  }
  expect(recorded.length).toBeGreaterThan(30);
  expect(posts.length).toBeGreaterThan(80);
  expect(posts.map((post) => JSON.stringify(post)).filter((post) => /canary|undefined/.test(post))).toEqual([]);
});

async function tellCaptured(fixture, change = (_objects) => {}) {
  const { logs: _, nowMs, ...objects } = await captured(fixture);
  change(objects);
  const c = newCluster(nowMs - 3600_000);
  (await c.startRecorder({ notify: [HOOK] })).stop();
  await c.pass(3600);
  for (const [plural, all] of Object.entries(objects)) for (const object of all) c.put(plural, object);
  await c.startRecorder({ notify: [HOOK] });
  await c.pass(130);
  return c.posts.map(({ cause }) => `${cause.summary} ${cause.fix}`).join("\n");
}

test.each([
  ["argo/child-stuck", 'cannot start. The Secret "token" does not exist. Create it'],
  ["argo/no-argument", 'the input "day" is given no value. Pass it in the caller\'s arguments.parameters'],
  ["argo/line-as-command", "Make each word its own item"],
  ["argo/http-not-found", "with status 404"],
  ["job/image-timeout", '"127.0.0.1:1/app:v9" of container "main" cannot be pulled: the registry does not answer'],
  ["tekton/secret-timeout", 'Secret "token" does not exist'],
  ["tekton/no-task-alone", /^Task "[\w-]+" does not exist/],
  ["tekton/no-entrypoint", /entrypoint from …: (?!it fails)/],
  ["tekton/pod-security", /PodSecurity .* refuses .* set-security-context/],
])("the message about %s says what to mend", async (fixture, words) => {
  expect(await tellCaptured(fixture)).toMatch(words);
});

test("a name that a parameter may have set stays in the cluster", async () => {
  const told = await tellCaptured("tekton/secret-timeout", ({ taskruns: [{ spec }] }) => {
    spec.params = [{ name: "part", value: "ok" }];
  });
  expect(told).toContain('Secret "…" does not exist');
});

test("an image is named only if the definition spells it out, with no parameter, result or password in it", () => {
  const word = (image, run, ...others) => {
    const summary = `the image "${image}" of container "main" cannot be pulled.`;
    const cause = fromStored({ reason: "ImagePullFailed", container: "main", summary });
    return toOutwardCause(cause, findPublicNames(cause, run, [run, ...others])).summary.includes(image);
  };
  const taskSpec = { steps: [{ image: "app:7" }] };
  const child = { spec: {}, status: { taskSpec } };
  expect([word("app:7", { spec: { taskSpec } }), word("app:7", { spec: {} }, child)]).toEqual([true, true]);
  const withheld = [
    word("app:7", { spec: { templates: [{ container: { image: "app:{{=3 + 4}}" } }] } }),
    word("app:7", { spec: {}, status: { message: "app:7", steps: [{ image: "app:7" }] } }),
    word("app:7", { spec: { taskSpec, params: [{ name: "tag", value: { major: "7" } }] } }),
    word("app:7", { spec: {}, status: { taskSpec: { ...taskSpec, params: [{ name: "tag", default: "7" }] } } }),
    word("app:7", { spec: { withItems: [7] } }, child),
    word("app:7", { spec: {} }, child, { status: { results: [{ name: "tag", value: "7" }] } }),
    word("app:7", { spec: {} }, { ...child, spec: { taskSpec } }),
    word("me:pw@host/app", { spec: { image: "me:pw@host/app" } }),
  ];
  expect(withheld).toEqual(withheld.map(() => false));
});

function tell(name, step = "load") {
  const cause = containerFailed("main", false, 1);
  const run = { record: { spec: { template: name, step } }, answer: { cause, notes: [] }, finding: cause };
  return { id: "abc", ...noticeEnding(namedRunId("ci", { engine: "airflow", name }), name, run).news };
}

test("a tenant's text stays text in Slack, within its limits", () => {
  const hostile = "<!channel> <@U1> <https://evil.test|click> *bold* `code` @here evil.test\n\u202e";
  const message = tell(hostile + "&".repeat(900), hostile);
  const group = { ...message, runs: 9, examples: Array(3).fill("&".repeat(253)) };
  const digest = {
    id: "abc",
    event: "digest",
    since: "2030-01-01T00:00:00Z",
    runs: 500,
    groups: Array(10).fill(group),
  };
  for (const { text, blocks, ...flags } of [message, digest].map(toSlackBody)) {
    const texts = blocks.flatMap((block) => block.elements ?? block.text);
    expect(
      texts.filter(({ type, emoji, text }) => type !== "plain_text" || emoji || !text || text.length > 3000),
    ).toEqual([]);
    expect(texts.map((each) => each.text).join()).not.toMatch(/[<>\u202e]|&(?!amp;|lt;|gt;)/);
    expect(JSON.stringify(blocks).length).toBeLessThan(12_000);
    expect(text).toMatch(/^(A run in ci failed|500 more runs since 2030-01-01 00:00 UTC)\.$/);
    expect(Object.values(flags)).toEqual([false, false, false, false]);
  }
  expect(toSlackBody(message).blocks[1].text.text).toContain("Step: &lt;!channel&gt;");
});

test("a shell takes the run's name in the command as one word, and runs none of it", () => {
  const args = (name) =>
    Bun.spawnSync(["sh", "-c", `stepwarden() { printf '%s|' "$@"; }; ${tell(name).command}`]).stdout.toString();
  for (const name of ["etl/manual__2030-01-01T00:00+00:00", "a; echo x", "$(echo x) `echo y` $HOME *", '"a" #'])
    expect(args(name)).toBe(`explain|airflow/${name}|-n|ci|`);
  for (const name of ["a'; echo x; '", "a\necho x", "a\\"]) expect(args(name)).toBe("runs|-n|ci|");
});
