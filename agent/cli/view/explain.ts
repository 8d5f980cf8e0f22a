import { plural } from "../../base/text.ts";
import { formatDuration } from "../../base/units.ts";
import type { Explanation, PodExplanation } from "../explain/explanation.ts";
import type { Style, Terminal } from "./terminal.ts";

const MOST_PODS = 5;
const LABEL_WIDTH = 8;

export function explainLines(explanation: Explanation, terminal: Terminal, nowMs: number): string[] {
  const { kind, name, namespace, podStates, pods } = explanation;
  const states = Object.entries(podStates).map(([state, count]) => `${count} ${state}`);
  const now = kind === "Pod" ? (Object.keys(podStates)[0] ?? "deleted") : `pods now: ${states.join(", ") || "none"}`;
  const title = terminal.hang([], `${kind} ${namespace}/${name} (${now})`, "bold");
  if (pods.length === 0) {
    const text =
      "stepwarden has reported nothing. Events expire, so for a pod that is long gone, run stepwarden timeline on its node.";
    return [...title, ...terminal.hang([], text)];
  }
  // A wide fan-out often fails for one cause.
  const groups = Map.groupBy(pods, ({ findings, cleared, action, ended }) =>
    JSON.stringify([findings, cleared, action, ended]),
  );
  return [...title, ...[...groups.values()].flatMap((group) => ["", ...groupLines(group, terminal, nowMs)])];
}

function groupLines(group: PodExplanation[], terminal: Terminal, nowMs: number): string[] {
  const [{ findings, cleared, action, ended }] = group as [PodExplanation];
  const row = (label: string, style: Style, text: string): string[] =>
    terminal.hang([[style, label.padEnd(LABEL_WIDTH)]], text);
  const fixes = new Set(findings.flatMap(({ fix }) => fix ?? []));
  const done = ended ? action?.replace(/^(evict|fail) /, "$1ed ") : action;
  return [
    ...group.slice(-MOST_PODS).flatMap((pod) => row("Pod", "bold", describePod(pod, nowMs))),
    ...(group.length > MOST_PODS ? row("", "bold", `and ${plural(group.length - MOST_PODS, "earlier pod")}`) : []),
    ...findings.flatMap(({ reason, cause }) => row("Cause", "red", `${reason}: ${cause}`)),
    ...cleared.flatMap(({ reason, cause }) => row("Healed", "green", `${reason}: ${cause}`)),
    ...(findings.length > 0 || done ? row("Action", "yellow", done ?? "none; it is only reported") : []),
    ...[...fixes].flatMap((fix) => row("Fix", "green", fix)),
  ];
}

function describePod({ name, node, state, time }: PodExplanation, nowMs: number): string {
  const age = /^(\d+[a-z]){1,2}/.exec(formatDuration(Math.max(1000, nowMs - Date.parse(time))))?.[0];
  return `${name}${node ? ` on ${node}` : ""} (${state === "unknown" ? "" : `${state}; `}reported ${age} ago)`;
}
