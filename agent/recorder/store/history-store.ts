import type { V1ObjectMeta } from "@kubernetes/client-node";
import type { RunRecord, TemplateRecord } from "../../../proto/history.ts";
import { OPEN_LABEL, RUN_RECORDS, TEMPLATE_RECORDS } from "../../../proto/history.ts";
import { MINUTE, SECOND, sleep } from "../../base/clock.ts";
import { orUndefined } from "../../base/errors.ts";
import type { Resource } from "../../base/resources.ts";
import { msOf } from "../../base/time.ts";
import { type Failure, isTransient, type Reply } from "../../kube/reply.ts";
import type { Finding } from "../../model/finding.ts";
import type { Answer, StepAnswer } from "../../runs/answer.ts";
import { compareRun } from "../../runs/compare/compare.ts";
import type { Profile } from "../../runs/compare/profile.ts";
import { selectEarlier } from "../../runs/compare/recent.ts";
import { findRecurrences } from "../../runs/compare/recurrence.ts";
import { sampleRun, toSubject } from "../../runs/compare/sample.ts";
import type { PublicNames } from "../../runs/public-names.ts";
import { tallyRun } from "../../runs/report/tally-run.ts";
import { attemptsSince, readRecordedAnswer, readRunSummary, replaceAnswer } from "../../runs/run-record.ts";
import { type Entry, Ledger } from "./ledger.ts";
import { listStored, RESOURCES } from "./list-stored.ts";
import { LogRoom, toLogEntry } from "./log-room.ts";
import { ownLabel, type StoreOptions, sizeOf } from "./options.ts";
import { Pruner } from "./pruner.ts";
import { TemplateBooks } from "./template-books.ts";

export interface FinishedRun {
  record: RunRecord;
  answer: Answer;
  /** The verdict's cause, with the fields that an answer leaves out. */
  finding?: Finding;
  /** Of that cause. */
  names?: PublicNames;
  /** The attempts at steps that no earlier record has, since a manual retry keeps the steps that succeeded. */
  newSteps: StepAnswer[];
  /** With it, the store adds the comparison with earlier runs to `answer` and `record`. A run with no object has none. */
  profile?: Profile;
}

/** Runs' records and logs leave this much free, so that a template's totals can be written before a record goes. */
const RESERVE_BYTES = 96 * 1024;
/** Above this share of `maxSize` records are dropped at leisure, so that a new one seldom waits for room. */
const COMFORTABLE_SHARE = 0.98;
const ROOM_MS = 3 * SECOND;
const EXPIRY_MS = MINUTE;
/** Others delete records too, as with a namespace. */
const RECOUNT_MS = 60 * MINUTE;
/** With more runs than this in memory, totals are written without a pause. */
const MOST_UNSAVED = 200;

/**
 * Does every write and delete of RunRecords and TemplateRecords, and keeps all three kinds within `history.maxSize`. One
 * is made each time that this copy takes the Lease.
 */
export class HistoryStore {
  private readonly ledger = new Ledger();
  private readonly books: TemplateBooks;
  private readonly logRoom: LogRoom;
  private readonly pruner: Pruner;
  /** Records that were sent, with no reply to say whether they arrived. */
  private readonly doubtful = new WeakSet<Entry>();
  /** Runs that end together are added side by side, and the later is compared with the earlier too. */
  private readonly arriving = new Set<Profile>();
  private expired: Entry[] = [];
  private readonly dueMs = { room: 0, expiry: 0, recount: 0, logs: 0 };
  private queue: Promise<unknown> = Promise.resolve();

  constructor(private readonly options: StoreOptions) {
    this.books = new TemplateBooks(
      options,
      this.ledger,
      (bytes) => bytes <= 0 || bytes <= this.freeBytes + RESERVE_BYTES,
    );
    this.pruner = new Pruner(options, this.ledger, this.books);
    this.logRoom = new LogRoom(options);
  }

  get bytes(): number {
    return this.ledger.bytes;
  }

  private get freeBytes(): number {
    return this.options.config.history.maxBytes - RESERVE_BYTES - this.ledger.bytes - this.logRoom.bytes;
  }

  /** Reads what is stored, and resolves when runs may be added. */
  async start(signal: AbortSignal): Promise<void> {
    const { api, clock } = this.options;
    const listAll = async <T extends { metadata: V1ObjectMeta }>(
      resource: Resource,
      take: (object: T) => void,
    ): Promise<void> => {
      while (!signal.aborted && !(await listStored(this.options, resource, false, take)))
        await sleep(clock, 2 * SECOND, signal);
    };
    await listAll(TEMPLATE_RECORDS, (record: TemplateRecord) => this.books.restore(record));
    this.books.finishRestoring();
    await listAll(RUN_RECORDS, (record: RunRecord) => this.restore(record));
    while (!signal.aborted && !(await this.recount("log"))) await sleep(clock, 2 * SECOND, signal);
    this.dueMs.recount = api.serverTime + RECOUNT_MS;
  }

  /** Saves totals, drops what is too old or too much, and gives room to logs, until the signal aborts. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.tidy();
      const isBehind =
        this.freeBytes < this.logRoom.missingBytes || this.books.unsaved > MOST_UNSAVED || this.expired.length > 0;
      await sleep(this.options.clock, isBehind ? SECOND / 20 : SECOND, signal);
    }
  }

  /**
   * The reply's body is whether the run has been counted now. It has not if it was before, or if its record is open:
   * such a record is only written, and is replaced by each later one of its name until one that is closed counts.
   */
  async add(run: FinishedRun): Promise<Reply<boolean>> {
    const { profile } = run;
    if (!profile) return this.store(run);
    this.arriving.add(profile);
    try {
      await this.compare(run, profile);
      return await this.store(run);
    } finally {
      this.arriving.delete(profile);
    }
  }

  /** Whether none of its template's last runs failed as this one did. Nothing where that is unknown. */
  async isNewFailure({ profile }: FinishedRun): Promise<boolean | undefined> {
    const samples =
      profile && (await this.books.readSamples(profile.subject.answer.namespace, profile.subject.template));
    if (!samples) return undefined;
    const earlier = selectEarlier(samples, profile.sample);
    const [failure] = findRecurrences(profile.sample, earlier);
    return earlier.length === 0 || (failure && failure.alike === 0);
  }

  /** By the next morning the template may have forgotten the runs before this one, so the record keeps the comparison. */
  private async compare(run: FinishedRun, profile: Profile): Promise<void> {
    const { answer, template } = profile.subject;
    const samples = await this.books.readSamples(answer.namespace, template);
    const arriving = [...this.arriving].flatMap(({ subject, sample }) =>
      subject.answer.namespace === answer.namespace && subject.template === template ? sample : [],
    );
    const compared = samples && compareRun(profile, [...samples, ...arriving]);
    if (!compared?.comparison) return;
    run.answer = { ...run.answer, ...compared };
    run.record = replaceAnswer(run.record, run.answer);
  }

  private async store({ record, answer, newSteps, profile }: FinishedRun): Promise<Reply<boolean>> {
    const { api, mayWrite } = this.options;
    record.metadata.labels = { ...record.metadata.labels, ...ownLabel(this.options) };
    const entry = toRunEntry(record);
    const known = this.ledger.find(entry);
    const isStored = known && !known.isOpen && !this.doubtful.has(known);
    if (isStored || this.books.hasCounted(record)) return { ok: true, status: 409, body: false };
    this.doubtful.add(entry);
    const hasRoom = await this.inTurn(async () => {
      while (this.freeBytes < entry.bytes - (this.ledger.find(entry)?.bytes ?? 0))
        if (!(await this.pruner.dropNext())) return false;
      this.ledger.set(entry);
      this.pruner.sending.add(entry);
      return true;
    });
    const reply = hasRoom && mayWrite() ? await this.write(record) : NO_ROOM;
    this.pruner.sending.delete(entry);
    if (!reply.ok && reply.status !== 409) {
      if (!known && !isTransient(reply)) this.ledger.delete(entry);
      return reply;
    }
    this.doubtful.delete(entry);
    if (!entry.isOpen)
      this.books.count(record, newSteps, tallyRun(record.spec, newSteps, answer), api.serverTime, profile?.sample);
    return { ok: true, status: reply.status, body: !entry.isOpen };
  }

  /** The run will have no record, so history must not claim to be complete that far back. */
  noteLost({ record }: FinishedRun): void {
    this.books.noteUncounted(toRunEntry(record));
  }

  /** Writes what has been batched. It is called before a clean stop, and given a few seconds. */
  async flush(): Promise<void> {
    await this.inTurn(() =>
      Promise.all(
        this.books
          .due(true)
          .slice(0, 50)
          .map((book) => this.books.save(book)),
      ),
    );
  }

  private async write(record: RunRecord): Promise<Reply<unknown>> {
    const { api } = this.options;
    const { namespace, name, labels } = record.metadata;
    const call = { resource: RUN_RECORDS, namespace, metadataOnly: true };
    const reply = await api.send({ ...call, verb: "create", body: record });
    if (reply.status !== 409 || !labels?.[OPEN_LABEL]) return reply;
    const spec = { reason: null, class: null, summary: null, step: null, ...JSON.parse(JSON.stringify(record.spec)) };
    return api.send({ ...call, verb: "patch", name, body: { metadata: { labels }, spec } });
  }

  /** A crash can come between a run's record and its template's totals. */
  private restore(record: RunRecord): void {
    const entry = toRunEntry(record);
    this.ledger.set(entry);
    if (entry.isOpen || !readRunSummary(record) || this.books.hasCounted(record)) return;
    const answer = readRecordedAnswer(record);
    const { template, uid, startedAt } = record.spec;
    const attempts = answer ? attemptsSince(answer, msOf(startedAt) ?? 0) : [];
    const sample = answer && uid ? orUndefined(() => sampleRun(toSubject(answer, template))) : undefined;
    this.books.count(
      record,
      attempts,
      tallyRun(record.spec, attempts, answer),
      msOf(answer?.recorded) ?? entry.timeMs,
      sample,
    );
  }

  /** One round of its own work. */
  async tidy(): Promise<void> {
    const { api, config, mayWrite } = this.options;
    const { books, logRoom, dueMs } = this;
    const isDue = (task: keyof typeof dueMs, everyMs: number): boolean => {
      const isTime = api.serverTime >= dueMs[task];
      if (isTime) dueMs[task] = api.serverTime + everyMs;
      return isTime;
    };
    if (!mayWrite()) return;
    if (isDue("room", ROOM_MS)) await logRoom.renew(() => this.freeBytes);
    if (logRoom.hasRipeClaims && isDue("logs", 20 * SECOND)) await this.recount("log");
    if (isDue("recount", RECOUNT_MS)) for (const type of ["run", "template", "log"] as const) await this.recount(type);
    if (this.expired.length === 0 && isDue("expiry", EXPIRY_MS)) this.expired = this.pruner.findExpired();
    await this.inTurn(async () => {
      const [book] = books.due();
      if (book) await books.save(book);
      const old = this.expired.pop();
      if (old && this.ledger.find(old) === old) await this.pruner.drop(old);
      else if (this.freeBytes < logRoom.missingBytes + config.history.maxBytes * (1 - COMFORTABLE_SHARE))
        await this.pruner.dropNext();
    });
  }

  /** Learns of the logs that agents have written, and of all that others have deleted. */
  private async recount(type: Entry["type"]): Promise<boolean> {
    const listedMs = this.options.api.serverTime;
    const missing = new Set(
      this.ledger.all().filter((entry) => entry.type === type && !this.pruner.sending.has(entry)),
    );
    const isListed = await listStored(this.options, RESOURCES[type], true, ({ metadata }) => {
      const known = this.ledger.find({ type, namespace: metadata.namespace ?? "", name: metadata.name ?? "" });
      if (known) missing.delete(known);
      else if (type === "log") this.ledger.set(toLogEntry(metadata));
    });
    if (!isListed) return false;
    if (type === "log") this.logRoom.settle(listedMs);
    for (const entry of missing) {
      if (this.ledger.find(entry) !== entry) continue;
      this.ledger.delete(entry);
      if (type === "run" && !this.doubtful.has(entry)) this.books.noteMissing(entry);
      this.books.forget(entry);
    }
    return true;
  }

  /** Dropping and saving take turns, so that two adds do not pick the same record. */
  private inTurn<T>(task: () => Promise<T>): Promise<T> {
    const result = this.queue.then(task);
    this.queue = result.catch(() => {});
    return result;
  }
}

const NO_ROOM: Failure = {
  ok: false,
  status: 503,
  message: "no room could be made within history.maxSize",
  causes: [],
};

function toRunEntry(record: RunRecord): Entry {
  const { namespace, name, labels } = record.metadata;
  const { template, schedule, verdict, reason, step, finishedAt } = record.spec;
  return {
    ...{ type: "run", namespace, name, template, schedule, bytes: sizeOf(record), timeMs: msOf(finishedAt) ?? 0 },
    cause: verdict === "succeeded" ? undefined : `${reason} ${step?.replace(/\(.*/s, "")}`,
    isOpen: labels?.[OPEN_LABEL] === "true",
  };
}
