import { DAY, MINUTE } from "../../base/clock.ts";
import { isTransient } from "../../kube/reply.ts";
import type { Entry, Ledger } from "./ledger.ts";
import { RESOURCES } from "./list-stored.ts";
import type { StoreOptions } from "./options.ts";
import type { TemplateBooks } from "./template-books.ts";

const LONGEST_LOG_MS = 7 * DAY;

/** Deletes what is too old, and what the ledger picks to make room. */
export class Pruner {
  /** Records that are on their way, and must not be deleted before they arrive. */
  readonly sending = new Set<Entry>();
  /** Until when an object that could not be deleted is passed over. */
  private readonly undeletable = new WeakMap<Entry, number>();

  constructor(
    private readonly options: StoreOptions,
    private readonly ledger: Ledger,
    private readonly books: TemplateBooks,
  ) {}

  /** The oldest comes last. */
  findExpired(): Entry[] {
    const { api, config } = this.options;
    const { retentionMs } = config.history;
    const longest = {
      run: retentionMs,
      log: Math.min(retentionMs, LONGEST_LOG_MS),
      template: 2 * this.books.horizonMs,
    };
    return this.ledger
      .all()
      .filter((entry) => api.serverTime - entry.timeMs > longest[entry.type] && this.mayGo(entry))
      .sort((a, b) => b.timeMs - a.timeMs);
  }

  private mayGo(entry: Entry): boolean {
    return (this.undeletable.get(entry) ?? 0) <= this.options.api.serverTime && !this.sending.has(entry);
  }

  async dropNext(): Promise<boolean> {
    const entry = this.ledger.pick(this.options.api.serverTime, (each) => this.mayGo(each));
    return !!entry && this.drop(entry);
  }

  /** Resolves to whether it is worth going on. */
  async drop(entry: Entry): Promise<boolean> {
    const { api, log, mayWrite } = this.options;
    const { type, namespace, name } = entry;
    await this.books.prepareToDrop(entry);
    if (!mayWrite()) return false;
    const reply = await api.send({ verb: "delete", resource: RESOURCES[type], namespace, name });
    if (reply.ok || reply.status === 404) {
      this.ledger.delete(entry);
      this.books.forget(entry);
      return true;
    }
    log.write("warn", { namespace, detail: reply.message }, "history cannot be pruned", namespace);
    if (!isTransient(reply)) this.undeletable.set(entry, api.serverTime + 10 * MINUTE);
    return !isTransient(reply);
  }
}
