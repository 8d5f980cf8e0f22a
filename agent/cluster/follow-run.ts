import type { Config } from "../../proto/config.ts";
import { type Clock, MINUTE, SECOND, sleep, systemClock } from "../base/clock.ts";
import { NoAnswerError, NotFoundError } from "../base/errors.ts";
import { msOf } from "../base/time.ts";
import type { Answer } from "../runs/answer.ts";
import { parseTarget, type Target } from "../runs/target.ts";
import type { ClusterReader } from "./cluster-reader.ts";
import { explain, explainWith } from "./explain.ts";
import { IndexFiller } from "./index-filler.ts";
import { ObjectWatch } from "./object-watch.ts";

/** Pods and Events are not watched, and some verdicts come with time alone. */
const POLL_MS = 5 * SECOND;
/** A large run's object changes many times a second. */
const LEAST_GAP_MS = SECOND;
/** The recorder writes a run down within 10 s of its end. */
const RECORD_PATIENCE_MS = 15 * SECOND;
/** The server's time is known only to the second, here and in the recorder. */
const CLOCK_SLACK_MS = 2 * SECOND;
const OUTAGE_PATIENCE_MS = 2 * MINUTE;

/** Whoever has waited for a run to end would rather wait for its record too, if only that can say what has changed. */
export async function awaitChanges(
  cluster: ClusterReader,
  answer: Answer,
  config: Config,
  clock: Clock = systemClock,
): Promise<Answer> {
  const { kind, name } = answer.latestRun ?? answer;
  const lacksValues = ({ comparison }: Answer): boolean => comparison?.lastGood?.valuesUnknown === "unrecorded";
  const leftMs = (msOf(answer.since) ?? 0) + RECORD_PATIENCE_MS - cluster.api.serverTime;
  if (answer.verdict !== "failed" || !lacksValues(answer)) return answer;
  for (const until = clock.now() + Math.min(leftMs, RECORD_PATIENCE_MS); clock.now() < until; ) {
    await sleep(clock, LEAST_GAP_MS);
    const fresh = await explain(cluster, parseTarget([kind, name], cluster.engines), config).catch(() => undefined);
    // The rest stays, since the pods and their logs may have gone meanwhile.
    if (fresh?.changes && fresh.since === answer.since && !lacksValues(fresh))
      return { ...answer, changes: fresh.changes, comparison: fresh.comparison };
  }
  return answer;
}

/** Explains a run again and again, and resolves to the answer that is enough. `@latest` stays the run that it first meant. */
export async function followRun(
  cluster: ClusterReader,
  target: Target,
  config: Config,
  isEnough: (answer: Answer) => boolean,
  clock: Clock = systemClock,
): Promise<Answer> {
  const beganAt = clock.now();
  let answer = await explain(cluster, target, config);
  let askedMs = cluster.api.serverTime - (clock.now() - beganAt);
  let watch: ObjectWatch | undefined;
  let answeredAt = clock.now();
  try {
    while (!isEnough(answer)) {
      const { kind, name } = answer.latestRun ?? answer;
      const next = parseTarget([kind, name], cluster.engines);
      const id = next.kinds[0] && { kind: next.kinds[0], namespace: answer.namespace, name };
      if (id && watch?.id.kind !== id.kind) {
        watch?.stop();
        watch = new ObjectWatch(cluster, id);
      }
      await sleep(clock, LEAST_GAP_MS);
      await sleep(clock, POLL_MS - LEAST_GAP_MS, watch?.changed());
      try {
        const askingMs = cluster.api.serverTime;
        const fresh = await explainWith(new IndexFiller(cluster, watch?.ended()), next, config);
        // Once it is gone, its name can lead to an earlier run or attempt, whose record is older than this one's end.
        const isEarlier = !id?.kind.starts && (msOf(fresh.recorded) ?? Infinity) < askedMs - CLOCK_SLACK_MS;
        if (isEarlier && clock.now() - answeredAt < RECORD_PATIENCE_MS) continue;
        // The pods that are left may all have succeeded, and yet the run never did.
        if (isEarlier || (fresh.deleted && !answer.deleted && !fresh.recorded))
          throw new NotFoundError(`${kind} "${name}" was deleted before it was seen to end`);
        [answer, answeredAt, askedMs] = [fresh, clock.now(), askingMs];
      } catch (error) {
        if (!(error instanceof NoAnswerError) || clock.now() - answeredAt > OUTAGE_PATIENCE_MS) throw error;
      }
    }
    return answer;
  } finally {
    watch?.stop();
  }
}
