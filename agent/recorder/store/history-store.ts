import type { Config } from "../../../proto/config.ts";
import { type Coverage, OPEN_LABEL, RUN_RECORDS, type RunRecord } from "../../../proto/history.ts";
import type { Clock } from "../../base/clock.ts";
import type { Log } from "../../base/log.ts";
import type { Api } from "../../kube/api.ts";
import type { Reply } from "../../kube/reply.ts";
import type { Kind } from "../../model/kinds.ts";
import type { Origin } from "../../model/step-key.ts";
import type { Answer, StepAnswer } from "../../runs/answer.ts";

export interface StoreOptions {
  api: Pick<Api, "send" | "open" | "serverTime">;
  clock: Clock;
  log: Log;
  config: Config;
  /** Whether this copy holds the Lease at this moment. It must write and delete nothing otherwise. */
  mayWrite(): boolean;
  /** Since when runs have been watched, and the recent gaps. */
  coverage(): Pick<Coverage, "since" | "gaps">;
}

export interface FinishedRun {
  record: RunRecord;
  kind: Kind;
  /** For `findStepKey`. Absent for a run that has no object of its own. */
  origin?: Origin;
  answer: Answer;
  /** The attempts at steps that no earlier record has, since a manual retry keeps the steps that succeeded. */
  newSteps: StepAnswer[];
}

/**
 * Does every write and delete of RunRecords and TemplateRecords. One is made each time that this copy takes the Lease.
 * After a crash it may be given again the runs that it took just before, so it must know those.
 */
export class HistoryStore {
  constructor(private readonly options: StoreOptions) {}

  /** Resolves when runs may be added. Its own work goes on until the signal aborts. */
  async start(_signal: AbortSignal): Promise<void> {}

  /**
   * The reply's body is whether the run has been counted now. It has not if it was before, or if its record is open:
   * such a record is only written, and is replaced by each later one of its name until one that is closed counts.
   */
  async add({ record }: FinishedRun): Promise<Reply<boolean>> {
    const { api } = this.options;
    const { namespace, name, labels } = record.metadata;
    const call = { resource: RUN_RECORDS, namespace, metadataOnly: true };
    let reply = await api.send({ ...call, verb: "create", body: record });
    if (reply.status === 409) {
      if (!labels?.[OPEN_LABEL]) return { ok: true, status: 409, body: false };
      const known = await api.send<RunRecord & { metadata: { resourceVersion: string } }>({
        ...call,
        verb: "get",
        name,
      });
      if (!known.ok) return known;
      const { labels: before, resourceVersion } = known.body.metadata;
      if (before?.[OPEN_LABEL] !== "true") return { ...known, body: false };
      const spec = { reason: null, class: null, summary: null, step: null, ...JSON.parse(JSON.stringify(record.spec)) };
      reply = await api.send({ ...call, verb: "patch", name, body: { metadata: { labels, resourceVersion }, spec } });
    }
    return reply.ok ? { ...reply, body: labels?.[OPEN_LABEL] !== "true" } : reply;
  }

  /** Called at each renewal of the Lease, with its annotations. Returns those to change, in the same conditional write. */
  annotateLease(_current: Record<string, string>): Record<string, string | null> {
    return {};
  }

  /** Writes what has been batched. It is called before a clean stop, and given a few seconds. */
  async flush(): Promise<void> {}
}
