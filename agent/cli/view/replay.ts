import { plural } from "../../base/text.ts";
import type { Replay } from "../../node/journal/replay/replay.ts";
import type { ReplayEntry } from "../../node/journal/replay/replay-log.ts";
import { nameOf } from "../../node/journal/timeline/timeline-builder.ts";
import { describeConclusion } from "../../node/journal/timeline/words.ts";
import type { PodName } from "../../runs/selection.ts";
import { type Terminal, toJson } from "./terminal.ts";
import { TimelineView, titleOf } from "./timeline.ts";

function podOf({ pods }: Replay, uid: string | undefined): PodName | undefined {
  return uid === undefined ? undefined : nameOf(pods.get(uid) ?? { uid });
}

/** The lines of one JSON object. `matches` comes last, since it is known only then. */
export function* replayJson(replay: Replay): Generator<string> {
  const notes: ReplayEntry[] = [];
  const described = (step: ReplayEntry): object => ({
    ...step,
    time: new Date(step.time).toISOString(),
    pod: podOf(replay, step.uid),
  });
  function* conclusions(): Generator<object> {
    for (const step of replay.steps()) {
      if (step.kind === "note") notes.push(step);
      else yield described(step);
    }
  }
  yield "{";
  yield* jsonList("conclusions", conclusions());
  yield* jsonList("notes", notes.values().map(described));
  const differences = replay.differences();
  yield* jsonList(
    "differences",
    differences.values().map((one) => ({ ...one, pod: podOf(replay, one.uid) })),
  );
  yield `  "matches": ${differences.length === 0}\n}`;
}

function* jsonList(key: string, items: Iterable<object>): Generator<string> {
  // Each line waits for the next item, which decides whether it ends in a comma.
  let buffered: string | undefined;
  for (const item of items) {
    yield buffered === undefined ? `  "${key}": [` : `${buffered},`;
    buffered = toJson(item, 2).replace(/^/gm, "    ");
  }
  yield buffered === undefined ? `  "${key}": [],` : `${buffered}\n  ],`;
}

export function* replayLines(replay: Replay, terminal: Terminal): Generator<string> {
  const view = new TimelineView(terminal);
  const ended = new Set<string>();
  let found = 0;
  let hasPrinted = false;
  for (const step of replay.steps()) {
    if (step.kind === "found") found += 1;
    if (step.kind === "decided" && step.decision.verdict === "act") ended.add(step.uid);
    // In a replay a reading comes at once.
    if (step.kind === "decided" && step.decision.verdict === "wait" && step.decision.code === "evidence") continue;
    const text = step.kind === "note" ? step.text : describeConclusion(step);
    yield* view.lines({ time: step.time, label: step.kind, text, pod: podOf(replay, step.uid) });
    hasPrinted = true;
  }
  if (hasPrinted) yield "";
  const differences = replay.differences();
  const tally = `${plural(found, "finding")}, ${plural(ended.size, "pod")} to end`;
  const verdict = differences.length === 0 ? "The live agent decided the same." : "The live agent decided otherwise:";
  yield* terminal.hang([], `${plural(replay.pods.size, "pod")} replayed: ${tally}. ${verdict}`, "bold");
  for (const { uid, onlyRecorded, onlyReplayed } of differences) {
    yield* terminal.hang([], titleOf(podOf(replay, uid)));
    for (const gist of onlyRecorded) yield* terminal.hang([["red", "  - live    "]], gist);
    for (const gist of onlyReplayed) yield* terminal.hang([["green", "  + replay  "]], gist);
  }
}
