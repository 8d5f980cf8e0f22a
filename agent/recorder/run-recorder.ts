import { type Clock, SECOND, sleep, within } from "../base/clock.ts";
import { RefusedError } from "../base/errors.ts";
import { listen } from "../base/listen.ts";
import type { Log } from "../base/log.ts";
import { VERSION } from "../base/version.ts";
import type { RoutedConfig } from "../config/load.ts";
import { type Access, Api } from "../kube/api.ts";
import { isTransient, isUntrusted } from "../kube/reply.ts";
import { type Annotate, Lease, type LeaseName } from "./lease.ts";
import { RecorderMetrics } from "./metrics.ts";
import type { Fetch } from "./notify/post.ts";
import { Term } from "./term.ts";

const RENEW_MS = 5 * SECOND;
/** How often a copy that stands by looks at the Lease, which bounds the gap at an upgrade. */
const STANDBY_MS = SECOND;
const DRAIN_MS = 6 * SECOND;

export interface RecorderSettings extends RoutedConfig {
  lease: LeaseName;
  listen: string;
}

/** Runs the recorder until the signal aborts. It rejects if the set-up is wrong. */
export async function runRecorder(
  settings: RecorderSettings,
  { access, clock, log, fetch }: { access: Access; clock: Clock; log: Log; fetch: Fetch },
  signal: AbortSignal,
): Promise<void> {
  const api = new Api(access, clock);
  const lease = new Lease(api, clock, settings.lease);
  const metrics = new RecorderMetrics(settings.config.usage.metrics);
  const bug = new AbortController();
  const stop = AbortSignal.any([signal, bug.signal]);
  let term: Term | undefined;
  let isStandingBy = false;
  const annotate: Annotate = () => term?.annotateLease() ?? {};
  const listener = listen(settings.listen, {
    isReady: () => isStandingBy || (lease.isHeld && !!term?.isReady),
    metrics() {
      metrics.leader.set(Number(lease.isHeld));
      term?.measure();
      return metrics.render();
    },
  });
  log.write("info", { version: VERSION, listen: listener.address, server: access.server }, "started");
  try {
    for (let hasAnswered = false; !stop.aborted; ) {
      const before = lease.term;
      const reply = await lease.renew(annotate);
      isStandingBy = reply.ok && reply.body !== settings.lease.identity;
      if (!reply.ok && !hasAnswered && (isUntrusted(reply) || !(isTransient(reply) || reply.status === 409)))
        throw new RefusedError(`the recorder cannot take its Lease: ${reply.message}`);
      hasAnswered ||= reply.ok;
      if (!reply.ok) log.write("warn", { detail: reply.message }, "the Lease cannot be renewed");
      if (isStandingBy || lease.term !== before) {
        term?.stop();
        term = undefined;
      }
      if (reply.ok && isStandingBy) log.write("info", { leader: reply.body }, "standing by");
      if (lease.term !== before) {
        log.writeOnce("info", {}, "leading");
        const { config, routes, lease: leaseName } = settings;
        term = new Term({ api, clock, log, fetch, config, routes, leaseName, metrics }, lease);
        term.run().catch((error) => bug.abort(error));
      }
      await sleep(clock, reply.ok && !isStandingBy ? RENEW_MS : STANDBY_MS, stop);
    }
    if (bug.signal.aborted) throw bug.signal.reason;
    const isFlushed = !term || (await within(clock, DRAIN_MS, term.drain()));
    term?.stop();
    await lease.release(annotate);
    log.write("info", { flushed: isFlushed }, "stopped");
  } finally {
    term?.stop();
    listener.stop();
  }
}
