import { afterEach } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DECLARATIONS } from "../../../agent/engines/catalog.ts";
import { ENGINES } from "../../../agent/engines/index.ts";
import { Agent } from "../../../agent/node/agent.ts";
import { Metrics } from "../../../agent/node/sinks/metrics/metrics.ts";
// The agent loads these on demand, which would take real time.
import "../../../agent/node/sources/disk/walk.ts";
import "../../../agent/node/sources/logs/log-ends.ts";
import "../../../agent/node/sources/logs/log-keeper.ts";
import "../../../agent/node/sources/progress/progress-logs.ts";
import "../../../agent/node/sources/signs/signs-reader.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { ended, limited, waits } from "../rules/objects.ts";
import { fakeSinks, ok, refusal } from "./fake-sinks.ts";

export const DEAD = {
  init: [ended("prepare", 0, "OOMKilled", limited("32Mi"))],
  containers: [waits("main")],
  sandbox: false,
};

/** The whole agent on virtual time. `answer` may stand in for the server's reply to any call but the watch. */
export function liveAgents() {
  const stops: (() => void)[] = [];
  afterEach(() => {
    for (const stop of stops.splice(0).reverse()) stop();
  });

  return async (answer = (_call) => undefined, settings = {}, { dryRun = false } = {}) => {
    const dir = mkdtempSync(join(tmpdir(), "live-agent-"));
    stops.push(() => rmSync(dir, { recursive: true }));
    mkdirSync(join(dir, "pods"));
    const pods = new Map();
    const usually = ({ verb, resource, name, body }) => {
      const items = resource.plural === "pods" ? structuredClone([...pods.values()]) : [];
      if (verb === "list") return ok({ metadata: { resourceVersion: "1" }, items });
      if (verb !== "get") return ok({ metadata: {}, ...body });
      const pod = items.find(({ metadata }) => metadata.name === name);
      return pod ? ok(pod) : refusal(404);
    };
    const { clock, log, lines, calls, send } = fakeSinks((call) => answer(call) ?? usually(call));
    let watch: ReadableStreamDefaultController | undefined;
    const open = async (_call, signal) => {
      const start = (controller) => {
        watch = controller;
        signal.addEventListener("abort", () => controller.error(signal.reason));
      };
      return ok({ body: new ReadableStream({ start }) });
    };
    const api = {
      ...{ send, open, access: {} },
      get serverTime() {
        return clock.wall();
      },
    };
    const tell = (type, object) => watch?.enqueue(Buffer.from(`${JSON.stringify({ type, object })}\n`));
    const bookmark = () => {
      tell("BOOKMARK", {});
      clock.after(60_000, bookmark);
    };
    bookmark();

    const config = await parseConfig(settings);
    const folders = { kubeletDir: dir, cgroupDir: dir, podLogsDir: join(dir, "logs"), stateDir: join(dir, "state") };
    const collections: number[] = [];
    const start = async () => {
      const tools = {
        api,
        clock,
        log,
        metrics: new Metrics(DECLARATIONS, ENGINES),
        collectGarbage: () => collections.push(clock.now()),
      };
      const agent = new Agent(
        { node: "n1", listen: "", dryRun, config, recorderLease: "sw/recorder", ...folders },
        tools,
        () => {},
      );
      const watching = new AbortController();
      void agent.feed.run(watching.signal);
      agent.noteNodeAge(3_600_000);
      const stop = () => {
        watch = undefined;
        watching.abort();
        agent.close();
      };
      stops.push(stop);
      await clock.advanceAsync(0);
      return { agent, stop };
    };
    let running = await start();
    const announce = (type, pod) => {
      tell(type, pod);
      return clock.advanceAsync(0);
    };
    return {
      ...{ clock, calls, lines, dir, config, collections },
      agent: () => running.agent,
      async restart(meanwhile = () => {}) {
        running.stop();
        await meanwhile();
        running = await start();
      },
      /** Asking for a pod's status reads its progress file at once. inotify runs on real time, and may come late. */
      readProgressFile(uid) {
        for (const reader of running.agent.readers) reader.statusOf?.(uid);
      },
      put(pod) {
        pods.set(pod.metadata.uid, pod);
        return announce("MODIFIED", pod);
      },
      remove(pod) {
        pods.delete(pod.metadata.uid);
        return announce("DELETED", pod);
      },
      /** The messages of one kind of Event about pods. */
      events: (kind) =>
        calls
          .filter(({ body }) => body?.involvedObject?.kind === "Pod")
          .filter(({ body }) => body.metadata.annotations["stepwarden/kind"] === kind)
          .map(({ body }) => body.message),
    };
  };
}
