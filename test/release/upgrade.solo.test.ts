// `npm run test:upgrade`
import { expect } from "bun:test";
import { join } from "node:path";
import { parsePodReport } from "../../agent/model/parse-report.ts";
import { parsePodUsage } from "../../agent/model/parse-usage.ts";
import { version } from "../../package.json";
import {
  EVENT_KIND_ANNOTATION,
  EVENT_POD_ANNOTATION,
  EVENT_POD_UID_ANNOTATION,
  FINDING_ANNOTATION,
  USAGE_ANNOTATION,
} from "../../proto/names.ts";
import { deployDir, Release } from "../cluster/chart/release.ts";
import { clusterTest, type Json, loadAgentImage, ref, type Scene, stepwarden } from "../harness/index.ts";
import { loadReleased, RELEASED, tagImage } from "./released.ts";
import { STORIES } from "./upgrade-steps.ts";

let releasedChart: Promise<string>;

const soon = { after: "1s" };
const valuesFor = (t: Scene) => ({
  image: { tag: RELEASED.version, pullPolicy: "Never" },
  readinessProbe: { periodSeconds: 2 },
  config: {
    namespaces: [t.namespace],
    hold: { enabled: true, for: "2s" },
    rules: {
      SandboxLost: { after: "3s" },
      VolumeStuck: soon,
      ContainerNotStarted: soon,
      StuckTerminating: { after: "15s" },
    },
    limits: { nodeWarmup: "0s" },
    // So many lost sandboxes would otherwise mark the node as unhealthy.
    breaker: { pods: 100 },
  },
});

/** What each of the agents' Events says, and to whom. */
async function announcements(t: Scene): Promise<string[]> {
  const events = await t.api.list("Event", { fieldSelector: "source=stepwarden" });
  const keys = [EVENT_KIND_ANNOTATION, EVENT_POD_ANNOTATION, EVENT_POD_UID_ANNOTATION];
  return events.map(({ reason, involvedObject, metadata }) =>
    [reason, ...keys.map((key) => metadata.annotations[key]), `on the ${involvedObject.kind}`].join(" "),
  );
}

/** As today's command reads it. */
async function journalOf(t: Scene, path = `/var/lib/stepwarden-${t.namespace}`): Promise<Json[]> {
  const command = [...stepwarden, "timeline", "--json", `--state-dir=${path}`];
  const lines = (await t.node.run(command)).trim().split("\n");
  return lines.map((line) => JSON.parse(line).record);
}

async function expectAnnotationsToOpenWhole(t: Scene): Promise<void> {
  const objects = [...(await t.api.list("Pod")), ...(await t.api.list("WorkflowTaskResult"))];
  const stored = (key) => objects.flatMap(({ metadata }) => metadata.annotations?.[key] ?? []);
  const [reports, usages] = [stored(FINDING_ANNOTATION), stored(USAGE_ANNOTATION)];
  expect(Math.min(reports.length, usages.length)).toBeGreaterThan(1);
  for (const json of reports) expect(parsePodReport(json)?.findings).toEqual(JSON.parse(json).findings);
  for (const json of usages) expect(parsePodUsage(json)).toMatchObject(JSON.parse(json));
}

const CONCLUSIONS = ["found", "cleared", "decided", "action"];

for (const reusesValues of [false, true]) {
  const title = `helm upgrade${reusesValues ? " --reuse-values" : ""} from ${RELEASED.version}`;
  clusterTest(`${title} loses nothing, and reports nothing twice`, async (t) => {
    releasedChart ??= loadReleased(t.cluster);
    const release = new Release(t);
    const helm = (verb, chart, ...flags) =>
      t.node.run(["helm", verb, release.name, chart, "-n", t.namespace, ...flags]);
    const values = join(t.dir, "values.json");
    await Bun.write(values, JSON.stringify(valuesFor(t)));
    await helm("install", await releasedChart, `--values=${values}`);
    await loadAgentImage(t.cluster);
    const oldAgent = await release.agent();
    expect(await release.exec("--version")).toBe(`stepwarden ${RELEASED.version}\n`);
    const stories = await Promise.all(STORIES.map((story) => story(t)));
    const oldJournal = (await journalOf(t)).filter(({ kind }) => CONCLUSIONS.includes(kind));
    expect(new Set(oldJournal.map(({ kind }) => kind))).toContain("action");
    await expectAnnotationsToOpenWhole(t);
    const bundle = join(t.dir, "released.tar.gz");
    const save = `kubectl -n ${t.namespace} exec daemonset/${release.name} -- stepwarden bundle -o - >"$0"`;
    await t.node.run(["sh", "-c", save, bundle]);
    expect(await journalOf(t, bundle)).toEqual(expect.arrayContaining(oldJournal));
    expect(await t.cli(["replay", bundle, "--exit-code"])).toMatchObject({ code: 0, stderr: "" });

    // The node lacks this tag until the test adds it, as during a slow pull.
    const tag = t.namespace;
    const flags = [reusesValues ? "--reuse-values" : `--values=${values}`, `--set=image.tag=${tag}`];
    await helm("upgrade", join(deployDir, "chart"), ...flags);
    await t.api.waitGone(oldAgent);
    const [oldEvents, oldCalls] = [await announcements(t), t.cluster.audit(release.user).length];
    await Promise.all(stories.map((story) => story.withNoAgent?.()));
    await tagImage(t.cluster, tag);
    await Promise.all([release.agent(oldAgent), release.recorder()]);
    expect(await release.exec("--version")).toBe(`stepwarden ${version}\n`);
    await Promise.all(stories.map((story) => story.afterwards?.()));
    await Promise.all(stories.map((story) => story.atTheEnd?.()));

    const events = await announcements(t);
    expect(events.filter((event) => oldEvents.includes(event)).sort()).toEqual(oldEvents.sort());
    const isWithdrawn = (event) => !oldEvents.includes(event) && oldEvents.includes(event.replace("cleared", "found"));
    expect(events.filter(isWithdrawn)).toEqual([expect.stringMatching(/^VolumeStuck cleared heals /)]);
    const calls = t.cluster.audit(release.user).slice(oldCalls);
    // The API server stores an Event that is sent again only once, and answers 409.
    expect(calls.filter(({ resource, code }) => resource === "events" && code === 409)).toEqual([]);
    expect(calls.filter(({ resource, code }) => resource === "pods/eviction" && code === 201)).toHaveLength(2);
    // The bundle's doctor looks for other releases' agents, where it may.
    expect(release.refusedCalls().filter((call) => !call.includes("component%3Dagent"))).toEqual([]);

    const journal = await journalOf(t);
    expect(journal).toEqual(expect.arrayContaining(oldJournal));
    const starts = journal.filter(({ kind }) => kind === "start");
    expect(starts.map(({ agentVersion }) => agentVersion)).toEqual([RELEASED.version, version]);
    const found = journal.filter(({ kind }) => kind === "found").map(({ uid, finding }) => `${finding.reason} ${uid}`);
    expect(found.filter((one, index) => found.indexOf(one) !== index)).toEqual([]);
    expect(JSON.parse(await release.exec("replay", "--json")).differences).toEqual([]);

    const explained = await t.cli(["explain", "budget-flow", "-n", t.namespace, "--json"]);
    expect(JSON.parse(explained.stdout).pods.map(({ state }) => state)).toEqual(["deleted", "deleted", "Failed"]);
    const { checks } = JSON.parse(await release.exec("doctor", "--json"));
    expect(checks.find(({ name }) => name === "recorder").detail).toEndWith("records runs");
    await t.api.get(ref("ClusterRole", `${release.name}-${t.namespace}-reader`));
  });
}
