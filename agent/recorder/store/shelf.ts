import type { Coverage, Gap, Reach } from "../../../proto/history.ts";
import { formatTime, msOf, timestampOf } from "../../base/time.ts";
import type { Addition } from "./add-up.ts";

const MOST_GAPS = 30;

/** What is kept in memory of one template. Its totals are read from the server for each write. */
export interface Book {
  namespace: string;
  template: string;
  /** Runs that finished before this were counted by an earlier recorder. */
  inheritedMs: number;
  /** When each recently counted run finished, by the end of its record's name. */
  counted: Map<string, number>;
  unsaved: Addition[];
  completeSinceMs: number;
  failuresSinceMs: number;
  totalsSinceMs: number;
  /** When it should be written next, and the earliest that it may be. */
  dueMs: number;
  quietUntilMs: number;
  /** A later release wrote its record, which is left alone. */
  isForeign?: boolean;
}

/** One namespace's books, and what its users must be able to read of the recorder. */
export class Shelf {
  readonly books = new Map<string, Book>();
  checkedMs = 0;
  /** A run that ended before this may be missing, of a template that has no book. */
  forgottenMs = 0;
  private nextCheckMs = 0;
  private gaps: Gap[] = [];
  private chosen: Book | undefined;

  /** One that is no longer watched is only pruned, and gets no more signs of life. */
  constructor(readonly isWatched: boolean) {}

  /** The book whose record has the gaps and the sign of life. */
  get carrier(): Book | undefined {
    if (!this.chosen || this.books.get(this.chosen.template) !== this.chosen)
      this.chosen = this.books.values().find(({ isForeign }) => !isForeign);
    return this.chosen;
  }

  restore(book: Book, reach: Reach): void {
    book.completeSinceMs = msOf(reach.completeSince) ?? 0;
    book.failuresSinceMs = msOf(reach.failuresSince) ?? 0;
    book.totalsSinceMs = msOf(reach.totalsSince ?? reach.completeSince) ?? 0;
    const checkedMs = msOf(reach.checkedAt) ?? 0;
    if (checkedMs > this.checkedMs) [this.checkedMs, this.nextCheckMs] = [checkedMs, msOf(reach.nextCheckBy) ?? 0];
    if (!book.isForeign && (reach.gaps.length > 0 || !this.chosen)) this.chosen = book;
    this.gaps.push(...reach.gaps);
    this.forgottenMs = Math.max(this.forgottenMs, msOf(reach.forgottenUntil) ?? 0);
  }

  /** The Lease knows of no gap from before it was made, nor that a namespace was left out for a time. */
  finishRestoring({ since, until, gaps }: Coverage): void {
    const downMs = msOf(gaps.at(-1)?.from ?? until) ?? 0;
    if (this.isWatched && (this.checkedMs < (msOf(since) ?? 0) || this.nextCheckMs < downMs))
      this.gaps.push({ from: formatTime(this.checkedMs), to: until });
  }

  /** What this book's record should say now. Gaps that ended before `oldestMs` are left out. */
  updateReach(book: Book, { until, gaps }: Coverage, oldestMs: number, nextCheckMs: number): Reach {
    const oldest = formatTime(oldestMs);
    const all = new Map(
      [...this.gaps, ...(this.isWatched ? gaps : [])].filter(({ to }) => to > oldest).map((gap) => [gap.from, gap]),
    );
    this.gaps = [...all.values()].sort((a, b) => a.from.localeCompare(b.from));
    const [lost] = this.gaps.splice(0, Math.max(0, this.gaps.length - MOST_GAPS)).slice(-1);
    this.forgottenMs = Math.max(this.forgottenMs, msOf(lost?.to) ?? 0);
    return {
      completeSince: formatTime(book.completeSinceMs),
      failuresSince: formatTime(book.failuresSinceMs),
      totalsSince: formatTime(book.totalsSinceMs),
      gaps: book === this.carrier ? this.gaps : [],
      forgottenUntil: timestampOf(this.forgottenMs),
      checkedAt: this.isWatched ? until : formatTime(this.checkedMs),
      nextCheckBy: formatTime(this.isWatched ? nextCheckMs : this.nextCheckMs),
    };
  }
}
