import { RUN_LABEL, type RunSummary, SCHEDULE_LABEL } from "../../../proto/history.ts";
import type { Kind } from "../../model/kinds.ts";
import { LATEST, type Target } from "../../runs/target.ts";
import { type HistoryReader, type Recorded, withLabel } from "./history-reader.ts";

/** The last attempt at the last run of exactly this name. */
export async function findByName(history: HistoryReader, target: Target): Promise<Recorded | undefined> {
  if (target.name === LATEST) return undefined;
  const records = await history.find(withLabel(RUN_LABEL, target.name));
  return records.find(({ summary }) => fits(summary, target));
}

export function findLatestStartedBy(
  history: HistoryReader,
  schedule: Kind,
  name: string,
): Promise<Recorded | undefined> {
  return findLastStarted(
    history,
    [[withLabel(SCHEDULE_LABEL, name)]],
    ({ kind }) => kind === schedule.starts?.kind.name,
  );
}

/** The latest run of a template, of a schedule that is gone, or of all. If only its totals are left, they say when it ended. */
export async function findLatestNamed(
  history: HistoryReader,
  target: Target,
): Promise<{ latest?: Recorded; droppedAt?: string }> {
  if (target.name === LATEST) return { latest: await findLastStarted(history, [[]], (each) => fits(each, target)) };
  const { selectors, isMeant, lastRunAt } = await history.resolveName(target.name);
  const latest = await findLastStarted(history, selectors, (each) => isMeant(each) && fits(each, target));
  // Totals do not say of which kind their runs were.
  return {
    latest,
    droppedAt: latest || target.kinds.length <= 1 || history.warnings.length > 0 ? undefined : lastRunAt,
  };
}

/** Records are found by when they ended, and a long run can end after a later one has come and gone. */
async function findLastStarted(
  history: HistoryReader,
  selectors: string[][],
  isMeant: (summary: RunSummary) => boolean,
): Promise<Recorded | undefined> {
  const startMs = ({ summary }: Recorded): number => Date.parse(summary.startedAt);
  const isEnough = (found: Recorded[], fromMs: number): boolean => found.some((each) => startMs(each) > fromMs);
  const found = await Promise.all(selectors.map((terms) => history.findLatest(terms, isEnough, isMeant)));
  return found.flat().sort((a, b) => startMs(b) - startMs(a))[0];
}

/** A schedule stands for the kind that it starts, and a bare `@latest` for every kind. */
function fits({ kind }: RunSummary, { kinds, engines, name }: Target): boolean {
  if (name === LATEST && kinds.length > 1) return true;
  return [...kinds.map((each) => each.starts?.kind ?? each), ...engines].some((each) => each.name === kind);
}
