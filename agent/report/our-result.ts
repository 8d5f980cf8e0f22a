import { doubling } from "../base/backoff.ts";
import type { Next } from "../base/chore.ts";
import { MINUTE, SECOND } from "../base/clock.ts";
import type { Call } from "../kube/call.ts";
import { isMismatch, type Reply } from "../kube/reply.ts";
import { getOurTaskResult, isOurs, type TaskResult } from "../kube/task-results.ts";
import type { PodState } from "../node/pod-state.ts";
import { createOurResult, type Part, patchOurResult } from "./our-result-calls.ts";
import { type Outlet, sendBy, sequelOf, type Way } from "./outlet.ts";

const MAX_SERVER_ERRORS = 3;

/** Our own task result for one step. The step's other pods write to it too, from any node. */
export class OurResult {
  private readonly way: Way;
  private known: TaskResult | undefined;
  private serverErrors = 0;
  private misses = 0;
  private missedUntil = -Infinity;

  constructor(
    private readonly outlet: Outlet,
    private readonly state: PodState,
  ) {
    this.way = { route: "our-result", namespace: state.pod.namespace, lane: "finding" };
  }

  /** The server keeps failing on it, and that may concern task results alone. */
  get isBroken(): boolean {
    return this.serverErrors >= MAX_SERVER_ERRORS;
  }

  /** Resolves to `done` only once it is written. `part` is asked for when the turn has come. */
  async write(part: () => Part): Promise<Next> {
    const { clock } = this.outlet;
    if (clock.now() < this.missedUntil) return this.missedUntil;
    const reply = await this.upsert(part);
    if (reply?.ok) {
      this.known = reply.body;
      this.serverErrors = 0;
      this.misses = 0;
      return "done";
    }
    if (reply && reply.status >= 500) this.serverErrors += 1;
    const next = sequelOf(this.outlet, this.way, reply);
    if (next !== "done") return next;
    this.misses += 1;
    this.missedUntil = clock.now() + doubling(this.misses, 2 * SECOND, 10 * MINUTE);
    return this.missedUntil;
  }

  private async upsert(part: () => Part): Promise<Reply<TaskResult> | undefined> {
    const { pod } = this.state;
    const send = (prepare: () => Call): Promise<Reply<TaskResult> | undefined> =>
      sendBy(this.outlet, this.way, prepare);
    const put = (): Call => (this.known ? patchOurResult(pod, part(), this.known) : createOurResult(pod, part()));
    const reply = await send(put);
    if (reply?.ok !== false || !isMismatch(reply)) return reply;
    const found = await send(() => getOurTaskResult(pod));
    if (found?.ok === false && found.status !== 404) return found;
    if (found?.ok && !isOurs(found.body, pod)) return reply;
    this.known = found?.ok ? found.body : undefined;
    return send(put);
  }
}
