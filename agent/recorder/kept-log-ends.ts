import type { Config } from "../../proto/config.ts";
import { POD_LABEL } from "../../proto/history.ts";
import { NoAnswerError } from "../base/errors.ts";
import { ClusterReader } from "../cluster/cluster-reader.ts";
import { KeptLogReader } from "../cluster/logs/kept-logs.ts";
import type { Client } from "../cluster/retrying.ts";
import { ENGINES } from "../engines/index.ts";
import { readLogEnd } from "../model/log/log-end.ts";
import { listFailedByThemselves } from "../model/pod.ts";
import { wantsLogs } from "../model/policy.ts";
import { firstExit } from "../runs/exits.ts";
import { RunIndex } from "../runs/run-index.ts";
import type { Piece } from "./evidence-pool.ts";
import { addPiece } from "./pieces.ts";

/** One list's worth. Only a few logs of a fan-out are kept. */
const MOST_PODS = 100;

/**
 * Reads what a kept log ends on, where the pod's usage does not say, as with `usage.enabled: false`. The pieces hold
 * none of its text. `isPartial`: an agent may be about to write another log.
 */
export async function readKeptLogEnds(
  api: Client,
  config: Config,
  namespace: string,
  pieces: Piece[],
): Promise<{ logEnds: Piece[]; isPartial: boolean }> {
  const index = new RunIndex(new Map());
  const troubled = pieces.filter(({ type, isRoutine }) => type === "pod" && !isRoutine);
  const uids = new Set<string | undefined>(troubled.map(({ uid }) => uid));
  for (const piece of [...troubled, ...pieces.filter(({ measures }) => uids.has(measures))]) addPiece(index, piece);
  const wanted = index
    .eachPod()
    .filter(({ snapshot }) => config.readPodLogs && wantsLogs(config, snapshot))
    .flatMap((pod) =>
      listFailedByThemselves(pod.snapshot)
        .filter(({ name }) => name === firstExit(pod)?.container && !index.logEnd(pod, name))
        .map((container) => ({ pod: pod.snapshot, container })),
    )
    .take(MOST_PODS)
    .toArray();
  const names = wanted.map(({ pod }) => pod.name);
  const logs = await new KeptLogReader(new ClusterReader(api, namespace, config.engines))
    .find(POD_LABEL, names)
    .catch((error) => (error instanceof NoAnswerError ? [] : Promise.reject(error)));
  const logEnds = wanted.flatMap(({ pod, container: { name, restarts = 0, folders } }): Piece[] => {
    const log = logs.find((each) => each.podUid === pod.uid && each.container === name && each.restarts === restarts);
    if (!log || log.endLost) return [];
    const engine = ENGINES.find((each) => each.name === pod.engine);
    const json = JSON.stringify({ container: name, end: readLogEnd(log.lines, folders, engine) });
    return [{ uid: pod.uid, type: "log-end", owners: [], json }];
  });
  return { logEnds, isPartial: logEnds.length < wanted.length };
}
