import { isatty } from "node:tty";
import { type Clock, SECOND, sleep, systemClock, within } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { type Listener, listen } from "../base/listen.ts";

import { Log, standardOutput } from "../base/log.ts";
import { VERSION } from "../base/version.ts";
import { loadConfig } from "../config/load.ts";
import { DECLARATIONS } from "../engines/catalog.ts";
import { ENGINES } from "../engines/index.ts";
import { findPodLayout } from "../engines/pod-layout.ts";
import { findAccess } from "../kube/access.ts";
import { type Access, Api } from "../kube/api.ts";
import type { Failure } from "../kube/reply.ts";
import { Agent } from "./agent.ts";
import { checkFolders, readOwnNode, setUpFault } from "./preflight.ts";
import { checkAlone, listenLocally, type Served } from "./serve.ts";
import type { Settings } from "./settings.ts";
import { Metrics } from "./sinks/metrics/metrics.ts";
import { gaugesOf, statusOf } from "./views.ts";

const DRAIN_MS = 3.5 * SECOND;
/** A watch that has been silent this long is checked when someone asks for the status, or a call gets no answer. */
const SUSPECT_SILENCE_MS = 10 * SECOND;
/** A cloud's controller labels a new node within this time, and an agent can start before it has. */
const LABELLING_MS = 60 * SECOND;

/** Runs the agent until the signal aborts. It rejects if the set-up is wrong. */
export async function runAgent(
  settings: Settings,
  { access, clock, log }: { access: Access; clock: Clock; log: Log },
  signal: AbortSignal,
): Promise<void> {
  await access.credentials();
  await checkAlone(settings.stateDir);
  const metrics = new Metrics(DECLARATIONS, [...ENGINES, ...settings.config.engines]);
  if (settings.config.usage.metrics) {
    const { UsageMetrics } = await import("./sinks/metrics/usage-metrics.ts");
    metrics.usage = new UsageMetrics(metrics.registry, clock, findPodLayout);
  }
  const api = new Api(access, clock, (call, status) => {
    metrics.countRequest(call, status);
    if (status === 0) void checkWatch();
  });
  const checkWatch = (): Promise<void> => agent.feed.renewAfter(SUSPECT_SILENCE_MS);
  const headers = { "content-type": metrics.registry.contentType };
  const served: Served = {
    isReady: () => isReady && agent.feed.isUp,
    status: () => checkWatch().then(() => statusOf(agent)),
    metrics: async () => new Response(await metrics.render(gaugesOf(agent)), { headers }),
  };
  const listeners: Listener[] = [listen(settings.listen, served)];
  const end = Promise.withResolvers<void>();
  let hasWatched = false;
  let isReady = false;

  const begin = async (): Promise<void> => {
    const { ageMs, type } = await readOwnNode(api, settings.node);
    agent.noteNodeAge(ageMs);
    agent.nodeType = type;
    isReady = true;
    if (type || ageMs > LABELLING_MS) return;
    await sleep(clock, LABELLING_MS, watching.signal);
    if (!watching.signal.aborted) agent.nodeType = (await readOwnNode(api, settings.node).catch(() => undefined))?.type;
  };
  const onWatch = (failure: Failure | undefined): void => {
    const fault = failure && !hasWatched ? setUpFault(api, failure) : undefined;
    if (fault) end.reject(fault);
    else agent.degraded.set("api", failure && `no pod is ended while the watch is down: ${failure.message}`);
    if (!failure && !hasWatched) begin().catch(end.reject);
    hasWatched ||= !failure;
  };

  const { dryRun } = settings;
  const landlock = settings.landlock?.inForce;
  log.write(
    "info",
    { version: VERSION, listen: listeners[0]?.address, server: access.server, dryRun, landlock },
    "started",
  );
  const collectGarbage = (): void => void Bun.gc(true);
  const agent: Agent = new Agent(settings, { api, clock, log, metrics, collectGarbage }, onWatch);
  try {
    listeners.push(listenLocally(settings.stateDir, served));
  } catch (error) {
    agent.degraded.set("status-socket", `stepwarden status cannot reach the agent: ${messageOf(error)}`);
  }
  const watching = new AbortController();
  agent.feed.run(watching.signal).catch(end.reject);
  if (signal.aborted) end.resolve();
  signal.addEventListener("abort", () => end.resolve());
  try {
    await end.promise;
    const isFlushed = await within(clock, DRAIN_MS, agent.drain());
    log.write("info", { flushed: isFlushed }, "stopped");
  } finally {
    watching.abort();
    agent.close();
    for (const listener of listeners) listener.stop();
  }
}

/** Runs the agent with this process's credentials, clock and output. */
export async function startAgent(
  flags: Omit<Settings, "config">,
  configFile: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const settings: Settings = { ...flags, config: await loadConfig(configFile) };
  checkFolders(settings);
  const output = standardOutput(isatty(1), !process.env.NO_COLOR);
  const log = new Log(systemClock, { node: settings.node, level: settings.config.logLevel, output });
  await runAgent(settings, { access: await findAccess(), clock: systemClock, log }, signal);
}
