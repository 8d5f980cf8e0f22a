import { answered, requested } from "../../../agent/node/core/resize-record.ts";
import { Gauge } from "../../../agent/node/sources/headroom/gauge.ts";
import { Rig } from "./rig.ts";
import { pod, running, working } from "./snapshots.ts";

const MiB = 2 ** 20;
const TICK_MS = 25;

interface Options {
  limit?: number;
  seconds?: number;
  /** Its page cache, in MiB. */
  cache?(ms: number): number;
  restartsAtMs?: number;
  ofPod?: object;
}

/**
 * Runs one step under the real gauge and rules, on virtual time. `heldAt(ms, limit)` is its memory, and all sizes are
 * in MiB. As on a real node, a resize takes 0.25 s, or 1.5 s just after another, and no limit goes below the usage.
 */
export function simulate(heldAt, { limit = 256, seconds = 60, cache = () => 0, restartsAtMs, ofPod }: Options = {}) {
  const rig = new Rig({ rules: { MemoryNearLimit: { action: "raise" } } });
  const spec = { limit, request: limit };
  const kubelet = { limit, appliesAt: Infinity, appliedAt: -Infinity, hasFailed: false };
  const resizes = [];
  let [ms, held] = [0, 0];
  const charged = () => Math.min(kubelet.limit, held + cache(ms));
  const show = () => {
    const grantedMemoryLimit = kubelet.limit === spec.limit ? undefined : `${kubelet.limit}Mi`;
    const sizes = { memoryLimit: `${spec.limit}Mi`, memoryRequest: `${spec.request}Mi`, grantedMemoryLimit };
    rig.see(pod("a", working(running("main", "main", sizes)), { ...ofPod, resizeFailed: kubelet.hasFailed }));
  };
  const tell = (name, value) => rig.observe({ kind: "fact", uid: "a", name, value: value ? { main: value } : {} });
  const reader = {
    heldBytes: () => held * MiB,
    chargedBytes: () => charged() * MiB,
    limitBytes: () => kubelet.limit * MiB,
    cpuMs: () => ms,
  };
  let gauge = new Gauge("", reader, 0, true);
  let drift = 0;
  show();
  for (; ms < seconds * 1000; ms += TICK_MS) {
    const next = heldAt(ms, kubelet.limit);
    drift += Math.abs(next - held) * MiB;
    held = next;
    if (held > kubelet.limit) return { diedAtMs: ms, resizes, spec, rig };
    if (ms === restartsAtMs) {
      rig.restart();
      gauge = new Gauge("", reader, ms, false);
    }
    if (ms >= kubelet.appliesAt) {
      const hasFailed = spec.limit < kubelet.limit && charged() >= spec.limit;
      Object.assign(kubelet, { appliesAt: Infinity, appliedAt: ms, hasFailed }, !hasFailed && { limit: spec.limit });
      show();
    }
    const state = rig.evaluator.node.pods.get("a");
    const earlier = state.facts.resizes?.value.main;
    if (gauge.isDue(ms, drift) && gauge.update(ms, drift, earlier)) {
      tell("loans", gauge.loan);
      tell("nearLimit", gauge.near);
    }
    const { decision } = state;
    if (decision?.verdict === "resize") {
      const request = requested(decision, state.pod.containers[0], earlier, gauge);
      tell("resizes", request);
      Object.assign(spec, {
        limit: decision.toBytes / MiB,
        request: (decision.requestBytes ?? decision.toBytes) / MiB,
      });
      Object.assign(kubelet, { appliesAt: ms + (ms - kubelet.appliedAt < 2000 ? 1500 : 250), hasFailed: false });
      resizes.push({ ms, ...spec });
      show();
      tell("resizes", answered(request, "taken", earlier));
    }
    rig.wait(TICK_MS);
  }
  return { diedAtMs: undefined, resizes, spec, rig };
}
