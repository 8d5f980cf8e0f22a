import type { V1Pod } from "@kubernetes/client-node";
import type { Resize, ResizeRefusal } from "../../../proto/resize.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { SECOND } from "../../base/clock.ts";
import { podFields } from "../../base/log.ts";
import { PODS } from "../../base/resources.ts";
import { type Call, patchPod } from "../../kube/call.ts";
import { type Failure, isForbidden, isKindMissing, isMismatch, isTransient, type Reply } from "../../kube/reply.ts";
import { askedMemory } from "../../model/memory.ts";
import { declaringManager } from "../../model/snapshot/resize.ts";
import type { PodState } from "../core/pod-state.ts";
import { answered, mayLower, type ResizeDecision, requested } from "../core/resize-record.ts";
import type { SinkContext } from "../sinks/context.ts";
import type { Lender } from "./lender.ts";
import type { PodEnderOptions } from "./pod-ender.ts";

const TIMEOUT_MS = 3 * SECOND;
const CONFLICT_RETRIES = 3;
const CHANGED: Failure = { ok: false, status: 409, message: "the pod has changed", causes: [] };

export interface MemoryRaiserOptions extends Pick<PodEnderOptions, "api" | "journal" | "snapshotOf" | "observe"> {
  sinks: Pick<SinkContext, "log" | "metrics" | "onFault">;
  lender: Pick<Lender, "offer">;
}

/** Carries out decisions to resize. A step may have milliseconds left, so these wait in no queue and for no report. */
export class MemoryRaiser {
  private readonly underWay = new Set<Promise<void>>();

  constructor(private readonly options: MemoryRaiserOptions) {}

  carryOut(state: PodState, decision: ResizeDecision): void {
    const attempt: Promise<void> = this.attempt(state, decision)
      .catch((error: unknown) => this.options.sinks.onFault(error, state.pod))
      .finally(() => this.underWay.delete(attempt));
    this.underWay.add(attempt);
  }

  async settled(): Promise<void> {
    await Promise.all(this.underWay);
  }

  private async attempt(state: PodState, wanted: ResizeDecision): Promise<void> {
    const { api, lender, journal, observe } = this.options;
    const { container: name, refusal } = wanted;
    const { pod, facts } = state;
    const container = pod.containers.find((each) => each.name === name) as ContainerSnapshot;
    const earlier = facts.resizes?.value[name];
    const readings = { near: facts.nearLimit?.value[name], loan: facts.loans?.value[name] };
    const record = (resize: Resize): void =>
      observe({ kind: "fact", uid: pod.uid, name: "resizes", value: { ...facts.resizes?.value, [name]: resize } });
    const asked = requested(wanted, container, earlier, readings);
    record(asked);

    const { declared } = asked;
    const backedBytes = declared.limitBytes + askedMemory(container).requestBytes - declared.requestBytes;
    const offer = refusal || asked.isReturn ? undefined : await lender.offer(pod, wanted, backedBytes);
    if (offer && "refusal" in offer) {
      record({ ...answered({ ...asked, cuts: 0 }, offer.refusal, earlier), isUnsent: true });
      if (earlier?.refusal !== offer.refusal) this.report(pod, wanted, offer.refusal, false);
      return;
    }
    const decision = { ...wanted, toBytes: offer?.toBytes ?? wanted.toBytes };
    const resize = requested(decision, container, earlier, readings);
    if (decision.toBytes !== wanted.toBytes) record(resize);
    // The declared limit must outlive a crash, or the next run would raise from the raised one.
    journal.flush();

    const call = (resourceVersion?: string): Call => resizeCall(pod, container, resize, decision, resourceVersion);
    const reply = await (mayLower(decision, container, earlier) ? this.sendIfUnchanged(pod, call) : api.send(call()));
    const answer = reply.ok ? "taken" : (classifyRefusal(reply) ?? "unsure");
    offer?.settle(answer === "taken" || answer === "unsure");
    record(answered(resize, answer, earlier));
    const outcome = answer === "taken" ? (refusal ?? (resize.isReturn ? "returned" : "requested")) : answer;
    this.report(pod, decision, outcome, reply.ok, reply.ok ? undefined : reply.message);
  }

  private report(pod: PodSnapshot, decision: ResizeDecision, outcome: string, isTaken: boolean, detail?: string): void {
    const { metrics, log } = this.options.sinks;
    const { container, fromBytes, toBytes } = decision;
    metrics.resizes.inc({ outcome });
    const fields = { ...podFields(pod), container, fromBytes, toBytes, outcome, detail };
    log.write("warn", fields, isTaken ? "resized the pod" : "did not resize the pod");
  }

  /** Had a larger request been granted meanwhile, this one would lower the limit. */
  private async sendIfUnchanged(
    pod: PodSnapshot,
    call: (resourceVersion?: string) => Call,
    retries: number = CONFLICT_RETRIES,
  ): Promise<Reply> {
    const { api, snapshotOf } = this.options;
    const { namespace, name } = pod;
    const live = await api.send<V1Pod>({ verb: "get", resource: PODS, namespace, name, timeoutMs: TIMEOUT_MS });
    if (!live.ok) return live;
    const seen = snapshotOf(live.body);
    if (!Bun.deepEquals([seen?.containers, seen?.resizePending], [pod.containers, pod.resizePending])) return CHANGED;
    const reply = await api.send(call(live.body.metadata?.resourceVersion));
    // Our own report of this very decision may annotate the pod in between, and would do so at each later attempt too.
    return reply.status === 409 && retries > 0 ? this.sendIfUnchanged(pod, call, retries - 1) : reply;
  }
}

/** A raise moves the request by as much as the limit: the kubelet checks only requests against the node. */
function resizeCall(
  pod: PodSnapshot,
  container: ContainerSnapshot,
  { declared }: Resize,
  { toBytes, requestBytes = declared.requestBytes + toBytes - declared.limitBytes }: ResizeDecision,
  resourceVersion: string | undefined,
): Call {
  const resources = { limits: { memory: quantity(toBytes) }, requests: { memory: quantity(requestBytes) } };
  // The admission policy takes a new record of the declared memory only from a container that still has just that.
  const mayDeclare = container.declaredMemory || Bun.deepEquals(askedMemory(container), declared);
  const query = mayDeclare ? { fieldManager: declaringManager(container.name, declared) } : undefined;
  const list = container.role === "init" || container.role === "native-sidecar" ? "initContainers" : "containers";
  const patch = { metadata: { resourceVersion }, spec: { [list]: [{ name: container.name, resources }] } };
  return { ...patchPod(pod, patch), subresource: "resize", query, strategic: true, timeoutMs: TIMEOUT_MS };
}

function quantity(bytes: number): string {
  return bytes % 2 ** 20 === 0 ? `${bytes / 2 ** 20}Mi` : String(bytes);
}

/** Nothing for a failure that the same request may not meet again. */
export function classifyRefusal(failure: Failure): ResizeRefusal | undefined {
  const { message } = failure;
  if (isKindMissing(failure)) return "cannot-resize";
  if (isTransient(failure) || isMismatch(failure)) return undefined;
  if (/(exceeded|failed) quota/.test(message)) return "quota";
  if (/(maximum|minimum) \w+ usage per|limit to request ratio/.test(message)) return "limit-range";
  if (/enough allocatable/i.test(message)) return "infeasible";
  if (/init ?containers/i.test(message)) return "init-container";
  return isForbidden(failure) ? "forbidden" : "cannot-resize";
}
