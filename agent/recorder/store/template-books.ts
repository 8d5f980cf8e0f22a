import type { RunRecord, Tally, TemplateRecord } from "../../../proto/history.ts";
import {
  HISTORY_API_VERSION,
  HISTORY_VERSION,
  OVERLAP_MS,
  REACH_ANNOTATION,
  TEMPLATE_LABEL,
  TEMPLATE_RECORDS,
} from "../../../proto/history.ts";
import type { RunSample } from "../../../proto/run-samples.ts";
import { DAY, MINUTE, SECOND } from "../../base/clock.ts";
import { toLabelValue, toObjectName } from "../../base/label-value.ts";
import { msOf, startOfDay } from "../../base/time.ts";
import { isWatchedNamespace } from "../../model/policy.ts";
import type { StepAnswer } from "../../runs/answer.ts";
import { readRecent } from "../../runs/compare/recent.ts";
import { readReach } from "../../runs/reach.ts";
import { readTemplateSummary, toTemplateTotals } from "../../runs/template-totals.ts";
import { addUp, readCounted } from "./add-up.ts";
import type { Entry, Ledger } from "./ledger.ts";
import { isOwn, ownLabel, type StoreOptions, sizeOf } from "./options.ts";
import { type Book, Shelf } from "./shelf.ts";

/** A template's record is written at most this often, however fast its runs finish. */
const BATCH_MS = 10 * SECOND;
const RETRY_MS = MINUTE;
const CHECK_MS = 5 * MINUTE;
/** With many namespaces, the checks are spread to this pace. */
const LEAST_CHECK_GAP_MS = 4 * SECOND;

/** Keeps each template's totals, and how far its history reaches. */
export class TemplateBooks {
  /** How many runs are in no stored totals yet. */
  unsaved = 0;
  private readonly shelves = new Map<string, Shelf>();
  private lastGapEnd: string | undefined;

  constructor(
    private readonly options: StoreOptions,
    private readonly ledger: Ledger,
    /** Whether history may grow by this many bytes. */
    private readonly hasRoom: (bytes: number) => boolean,
  ) {}

  /** How long totals are kept. */
  get horizonMs(): number {
    return Math.max(30 * DAY, this.options.config.history.retentionMs);
  }

  restore(record: TemplateRecord): void {
    const { namespace, name, annotations } = record.metadata;
    const [summary, reach] = [readTemplateSummary(record), readReach(annotations?.[REACH_ANNOTATION])];
    const template = String(record.spec.template);
    const timeMs = msOf(record.spec.lastRunAt) ?? 0;
    this.ledger.set({ type: "template", namespace, name, template, timeMs, bytes: sizeOf(record) });
    const book = this.open(namespace, template);
    book.isForeign = record.spec.version > HISTORY_VERSION;
    book.inheritedMs = msOf(summary?.settledAt) ?? 0;
    book.counted = readCounted(summary?.counted);
    if (reach) this.shelfOf(namespace).restore(book, reach);
  }

  finishRestoring(): void {
    for (const [namespace, shelf] of this.shelves) shelf.finishRestoring(this.options.coverage(namespace));
  }

  hasCounted({ metadata: { namespace, name }, spec }: RunRecord): boolean {
    const book = this.shelves.get(namespace)?.books.get(spec.template);
    return !!book && (book.counted.has(hashOf(name)) || (msOf(spec.finishedAt) ?? 0) < book.inheritedMs);
  }

  count(
    { metadata: { namespace, name }, spec }: RunRecord,
    attempts: StepAnswer[],
    tally: Tally,
    recordedMs: number,
    sample?: RunSample,
  ): void {
    const book = this.open(namespace, spec.template);
    const [hash, finishedMs] = [hashOf(name), msOf(spec.finishedAt) ?? 0];
    if (book.isForeign) return;
    const aliases = [...(spec.aliases ?? []), ...(spec.schedule ? [spec.schedule] : [])];
    const totals = toTemplateTotals(spec, attempts, tally);
    book.counted.set(hash, finishedMs);
    book.unsaved.push({ hash, finishedMs, recordedMs, hasFailed: spec.verdict === "failed", aliases, totals, sample });
    book.dueMs = Math.min(book.dueMs, this.options.api.serverTime);
    this.unsaved += 1;
  }

  /** The template's last runs, whether or not they are saved. Resolves to nothing if they cannot be read. */
  async readSamples(namespace: string, template: string): Promise<RunSample[] | undefined> {
    const listUnsaved = (): RunSample[] =>
      this.shelves
        .get(namespace)
        ?.books.get(template)
        ?.unsaved.flatMap(({ sample }) => sample ?? []) ?? [];
    const name = toObjectName(template, template);
    // A save can come between the read and its reply.
    const before = listUnsaved();
    if (!this.ledger.find({ type: "template", namespace, name })) return before;
    const read = await this.options.api.send<TemplateRecord>({
      verb: "get",
      resource: TEMPLATE_RECORDS,
      namespace,
      name,
    });
    if (!read.ok && read.status !== 404) return undefined;
    return [...(read.ok ? readRecent(read.body) : []), ...before, ...listUnsaved()];
  }

  /** The books that should be written, the one that has waited longest first. */
  due(isStopping: boolean = false): Book[] {
    const nowMs = this.options.api.serverTime;
    const lastGapEnd = this.options.coverage().gaps.at(-1)?.to;
    const hasNewGap = lastGapEnd !== this.lastGapEnd;
    this.lastGapEnd = lastGapEnd;
    for (const shelf of this.shelves.values()) {
      const { carrier } = shelf;
      if (carrier && shelf.isWatched && (hasNewGap || nowMs - shelf.checkedMs >= this.checkMs))
        carrier.dueMs = Math.min(carrier.dueMs, nowMs);
    }
    return [...this.shelves.values()]
      .flatMap(({ books }) => [...books.values()])
      .filter((book) => (isStopping ? book.unsaved.length > 0 : Math.max(book.dueMs, book.quietUntilMs) <= nowMs))
      .sort((a, b) => a.dueMs - b.dueMs);
  }

  /** A run's record goes only once its template counts it, and no longer claims to reach that far back. */
  async prepareToDrop({ type, namespace, name, template, timeMs, cause }: Entry): Promise<void> {
    const book = this.shelves.get(namespace)?.books.get(template);
    if (type !== "run" || !book || book.isForeign) return;
    const isClaimed = timeMs >= (cause === undefined ? book.completeSinceMs : book.failuresSinceMs);
    if (!isClaimed && !book.unsaved.some(({ hash }) => hash === hashOf(name))) return;
    // Giving up a little more than this record saves a write for each of the next.
    const sinceMs = timeMs + Math.max(SECOND, (this.options.api.serverTime - timeMs) / 20);
    shortenReach(book, cause, sinceMs);
    await this.save(book);
  }

  /** This run has no record, though none was dropped: it could not be written, or someone has deleted it. */
  noteMissing({ namespace, template, timeMs, cause }: Entry): void {
    const shelf = this.shelfOf(namespace);
    const own = shelf.books.get(template);
    if (own) shortenReach(own, cause, timeMs + SECOND);
    else shelf.forgottenMs = Math.max(shelf.forgottenMs, timeMs + SECOND);
    const book = own ?? shelf.carrier;
    if (book && !book.isForeign) book.dueMs = Math.min(book.dueMs, this.options.api.serverTime);
  }

  /** This run could not be written, so it is in no totals either. */
  noteUncounted(entry: Entry): void {
    const book = this.shelves.get(entry.namespace)?.books.get(entry.template);
    if (book) book.totalsSinceMs = Math.max(book.totalsSinceMs, entry.timeMs + SECOND);
    this.noteMissing(entry);
  }

  forget({ type, namespace, template, timeMs }: Entry): void {
    const shelf = this.shelves.get(namespace);
    const book = shelf?.books.get(template);
    if (type !== "template" || !shelf || !book) return;
    this.unsaved -= book.unsaved.length;
    shelf.books.delete(template);
    shelf.forgottenMs = Math.max(shelf.forgottenMs, timeMs + SECOND);
    const { carrier } = shelf;
    if (carrier) carrier.dueMs = Math.min(carrier.dueMs, this.options.api.serverTime);
    else if (shelf.books.size === 0) this.shelves.delete(namespace);
  }

  /** Adds the unsaved runs to what the server has. Doing so twice counts none twice. */
  async save(book: Book): Promise<void> {
    const { api, coverage, log, mayWrite } = this.options;
    const { namespace, template } = book;
    const name = toObjectName(template, template);
    const call = { resource: TEMPLATE_RECORDS, namespace };
    const batch = [...book.unsaved];
    const shelf = this.shelfOf(namespace);
    // A run that this time covers is in the batch, or in an earlier one.
    const settledMs = shelf.isWatched ? (msOf(coverage(namespace).countedUntil) ?? 0) - OVERLAP_MS : 0;
    book.dueMs = Math.min(book.dueMs, api.serverTime);
    book.quietUntilMs = api.serverTime + RETRY_MS;
    const read = await api.send<TemplateRecord>({ ...call, verb: "get", name });
    if (!read.ok && read.status !== 404) return this.warn(namespace, read.message);
    const entry = { type: "template", namespace, name, template } as const;
    if (read.ok ? !isOwn(this.options, read.body.metadata) : batch.length === 0) {
      // Its namespace was deleted or has gone to another release, or someone has cleared its history.
      this.ledger.delete(entry);
      return this.forget({ ...entry, bytes: 0, timeMs: api.serverTime });
    }
    const stored = read.ok ? read.body : undefined;
    const { horizonMs } = this;
    const spec = addUp(template, stored, batch, { settledMs, horizonMs });
    book.totalsSinceMs = Math.max(book.totalsSinceMs, startOfDay(msOf(spec.lastRunAt) ?? 0) - horizonMs);
    const reach = shelf.updateReach(
      book,
      coverage(namespace),
      api.serverTime - horizonMs,
      api.serverTime + this.checkMs * 1.5,
    );
    const annotations = { [REACH_ANNOTATION]: JSON.stringify(reach) };
    const metadata = {
      name,
      namespace,
      labels: { [TEMPLATE_LABEL]: toLabelValue(template), ...ownLabel(this.options) },
      annotations,
    };
    const record: TemplateRecord = { apiVersion: HISTORY_API_VERSION, kind: "TemplateRecord", metadata, spec };
    const [before, bytes] = [this.ledger.find(entry)?.bytes ?? 0, sizeOf(record)];
    if (!this.hasRoom(bytes - before)) book.quietUntilMs = api.serverTime + SECOND;
    if (!this.hasRoom(bytes - before) || !mayWrite()) return;
    this.ledger.set({ ...entry, bytes: Math.max(before, bytes), timeMs: msOf(spec.lastRunAt) ?? 0 });
    const body = { ...record, metadata: { ...metadata, resourceVersion: stored?.metadata.resourceVersion } };
    const reply = await api.send({
      ...call,
      body,
      metadataOnly: true,
      ...(stored ? { verb: "patch", name } : { verb: "create" }),
    });
    if (!reply.ok) return this.warn(namespace, reply.message);
    this.ledger.set({ ...entry, bytes, timeMs: msOf(spec.lastRunAt) ?? 0 });
    book.unsaved.splice(0, batch.length);
    this.unsaved -= batch.length;
    for (const [hash, finishedMs] of book.counted) if (finishedMs < settledMs) book.counted.delete(hash);
    book.dueMs = book.unsaved.length > 0 ? api.serverTime : Infinity;
    book.quietUntilMs = api.serverTime + BATCH_MS;
    if (book === shelf.carrier && shelf.isWatched) shelf.checkedMs = api.serverTime;
    log.write("debug", { namespace, template, runs: batch.length }, "totals saved");
  }

  private get checkMs(): number {
    return Math.max(CHECK_MS, this.shelves.size * LEAST_CHECK_GAP_MS);
  }

  private shelfOf(namespace: string): Shelf {
    return this.shelves.getOrInsertComputed(
      namespace,
      () => new Shelf(isWatchedNamespace(this.options.config, namespace)),
    );
  }

  private open(namespace: string, template: string): Book {
    const { books, forgottenMs } = this.shelfOf(namespace);
    const sinceMs = Math.max(forgottenMs, msOf(this.options.coverage().since) ?? 0);
    return books.getOrInsert(template, {
      ...{ namespace, template, inheritedMs: 0, counted: new Map(), unsaved: [] },
      completeSinceMs: sinceMs,
      failuresSinceMs: sinceMs,
      totalsSinceMs: sinceMs,
      dueMs: Infinity,
      quietUntilMs: 0,
    });
  }

  private warn(namespace: string, detail: string): void {
    this.options.log.write("warn", { namespace, detail }, "a template's totals cannot be written yet", namespace);
  }
}

/** Only a failure has a cause, and only a missing failure shortens the reach of failures. */
function shortenReach(book: Book, cause: string | undefined, sinceMs: number): void {
  book.completeSinceMs = Math.max(book.completeSinceMs, sinceMs);
  if (cause !== undefined) book.failuresSinceMs = Math.max(book.failuresSinceMs, sinceMs);
}

function hashOf(recordName: string): string {
  return recordName.slice(-10);
}
