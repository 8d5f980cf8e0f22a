import { doubling } from "../../../base/backoff.ts";
import { MINUTE, SECOND } from "../../../base/clock.ts";
import type { Next } from "../../../base/reconciler.ts";
import type { Call } from "../../../kube/call.ts";
import { type Failure, isMismatch, type Reply } from "../../../kube/reply.ts";
import type { PodState } from "../../core/pod-state.ts";
import { nextAttempt, type SinkContext, sendByRoute, type WriteOptions } from "../../sinks/context.ts";
import type { Route } from "../../sinks/denials.ts";
import type { ReportStore, StoredReport } from "../../sinks/stores.ts";
import { createOwnTaskResult, patchOwnTaskResult } from "./own-task-result-calls.ts";
import { whyQuotaForbids } from "./quota.ts";
import { getOwnTaskResult, isOurs, type TaskResult } from "./task-results.ts";

const ROUTE: Route = {
  name: "our-result",
  loss: "findings go to the pod's annotation, as our task result cannot be written",
  fallback: "finding",
};
const MAX_SERVER_ERRORS = 3;

/** Our own task result for one step. The step's other pods write to it too, from any node. */
export class OwnTaskResult implements ReportStore {
  private readonly options: WriteOptions;
  private known: TaskResult | undefined;
  private serverErrors = 0;
  private misses = 0;
  private missedUntil = -Infinity;

  constructor(
    private readonly sinks: SinkContext,
    private readonly state: PodState,
  ) {
    this.options = { route: ROUTE, namespace: state.pod.namespace, priority: "finding" };
  }

  get isBroken(): boolean {
    return this.serverErrors >= MAX_SERVER_ERRORS;
  }

  async write(stored: () => StoredReport): Promise<Next> {
    const { clock } = this.sinks;
    if (clock.now() < this.missedUntil) return this.missedUntil;
    const reply = await this.upsert(stored);
    if (reply?.ok) {
      this.known = reply.body;
      this.serverErrors = 0;
      this.misses = 0;
      return "done";
    }
    if (reply && reply.status >= 500) this.serverErrors += 1;
    const next = nextAttempt(this.sinks, this.options, reply);
    if (next !== "done") return next;
    this.misses += 1;
    this.missedUntil = clock.now() + doubling(this.misses, 2 * SECOND, 10 * MINUTE);
    return this.missedUntil;
  }

  private async upsert(stored: () => StoredReport): Promise<Reply<TaskResult> | undefined> {
    const { pod } = this.state;
    const send = (prepare: () => Call): Promise<Reply<TaskResult> | undefined> =>
      sendByRoute(this.sinks, this.options, prepare);
    const put = (): Call =>
      this.known ? patchOwnTaskResult(pod, stored(), this.known) : createOwnTaskResult(pod, stored());
    const write = async (): Promise<Reply<TaskResult> | undefined> => (await this.whyNotCreate()) ?? send(put);
    const reply = await write();
    if (reply?.ok !== false || !isMismatch(reply)) return reply;
    const found = await send(() => getOwnTaskResult(pod));
    if (found?.ok === false && found.status !== 404) return found;
    if (found?.ok && !isOurs(found.body, pod)) return reply;
    this.known = found?.ok ? found.body : undefined;
    return write();
  }

  /** A quota closes the route as a denial by RBAC does, so that the report goes to the pod's annotation. */
  private async whyNotCreate(): Promise<Failure | undefined> {
    const { queue, denials } = this.sinks;
    const { namespace } = this.state.pod;
    if (this.known || denials.until(ROUTE, namespace) !== undefined) return undefined;
    const objection = await whyQuotaForbids(queue, namespace);
    if (objection) denials.note(ROUTE, namespace, objection);
    return objection;
  }
}
