import { plural } from "../../base/text.ts";
import type { Replay } from "../../journal/replay/replay.ts";
import { nameOf, type PodName } from "../timeline/timeline-builder.ts";
import { describeConclusion } from "../timeline/words.ts";
import type { Terminal } from "./terminal.ts";
import { TimelineView, titleOf } from "./timeline.ts";

function podOf({ pods }: Replay, uid: string | undefined): PodName | undefined {
  return uid === undefined ? undefined : nameOf(pods.get(uid) ?? { uid });
}

export function replayJson(replay: Replay): object {
  const steps = replay.steps.map((step) => ({
    ...step,
    time: new Date(step.time).toISOString(),
    pod: podOf(replay, step.uid),
  }));
  return {
    matches: replay.differences.length === 0,
    conclusions: steps.filter(({ kind }) => kind !== "note"),
    notes: steps.filter(({ kind }) => kind === "note"),
    differences: replay.differences.map((difference) => ({ ...difference, pod: podOf(replay, difference.uid) })),
  };
}

export function replayLines(replay: Replay, terminal: Terminal): string[] {
  const { steps, differences, pods } = replay;
  const view = new TimelineView(terminal);
  const story = steps.flatMap((step) => {
    // In a replay the reading follows at once, so this wait is not worth a line.
    if (step.kind === "decided" && step.decision.verdict === "wait" && step.decision.code === "evidence") return [];
    const text = step.kind === "note" ? step.text : describeConclusion(step);
    return view.lines({ time: step.time, label: step.kind, text, pod: podOf(replay, step.uid) });
  });
  const found = steps.filter(({ kind }) => kind === "found").length;
  const ended = new Set(steps.flatMap((s) => (s.kind === "decided" && s.decision.verdict === "act" ? s.uid : []))).size;
  const tally = `${plural(pods.size, "pod")} replayed: ${plural(found, "finding")}, ${plural(ended, "pod")} to end.`;
  const verdict = differences.length === 0 ? "The live agent decided the same." : "The live agent decided otherwise:";
  return [
    ...story,
    ...(story.length > 0 ? [""] : []),
    ...terminal.hang([], `${tally} ${verdict}`, "bold"),
    ...differences.flatMap(({ uid, onlyRecorded, onlyReplayed }) => [
      ...terminal.hang([], titleOf(podOf(replay, uid))),
      ...onlyRecorded.flatMap((gist) => terminal.hang([["red", "  - live    "]], gist)),
      ...onlyReplayed.flatMap((gist) => terminal.hang([["green", "  + replay  "]], gist)),
    ]),
  ];
}
