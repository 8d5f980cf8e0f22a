import { plural, quoted } from "../../base/text.ts";
import { formatRoughly } from "../../base/units.ts";
import type { PodExplanation } from "../explain/explanation.ts";
import type { Answer } from "../explain/look.ts";
import type { NodeExplanation } from "../explain/nodes.ts";
import type { Style, Terminal } from "./terminal.ts";

const MOST_PODS = 5;
const LABEL_WIDTH = 8;
const SILENCE =
  "stepwarden has reported nothing. Events expire, so for a pod that is long gone, run stepwarden timeline on its node.";

type Row = [label: string, style: Style, text: string];

export function explainLines(answer: Answer, terminal: Terminal, nowMs: number): string[] {
  const { kind, name, namespace, podStates, pods, nodes, unscheduled } = answer;
  const states = Object.entries(podStates).map(([state, count]) => `${count} ${state}`);
  const now =
    kind === "Pod"
      ? (Object.keys(podStates)[0] ?? pods.at(-1)?.state ?? "deleted")
      : `pods now: ${states.join(", ") || "none"}`;
  // A wide fan-out often fails for one cause.
  const groups = Map.groupBy(pods, ({ findings, cleared, action, ended }) =>
    JSON.stringify([findings, cleared, action, ended]),
  );
  const blocks = [
    ...[...groups.values()].map((group) => groupRows(group, nowMs)),
    ...nodes.map((node) => nodeRows(node, nowMs)),
    ...(unscheduled.length > 0 ? [unscheduledRows(unscheduled)] : []),
  ];
  const lay = ([label, style, text]: Row): string[] => terminal.hang([[style, label.padEnd(LABEL_WIDTH)]], text);
  return [
    ...terminal.hang([], `${kind} ${namespace}/${name} (${now})`, "bold"),
    ...(pods.length === 0 ? terminal.hang([], SILENCE) : []),
    ...blocks.flatMap((rows) => ["", ...rows.flatMap(lay)]),
  ];
}

function groupRows(group: PodExplanation[], nowMs: number): Row[] {
  const [{ findings, cleared, action, done = action }] = group as [PodExplanation];
  const fixes = new Set(findings.flatMap(({ fix }) => fix ?? []));
  const more: Row = ["", "bold", `and ${plural(group.length - MOST_PODS, "earlier pod")}`];
  const acted: Row = ["Action", "yellow", done ?? "none; it is only reported"];
  return [
    ...group.slice(-MOST_PODS).map((pod): Row => ["Pod", "bold", describePod(pod, nowMs)]),
    ...(group.length > MOST_PODS ? [more] : []),
    ...findings.map(({ reason, cause }): Row => ["Cause", "red", `${reason}: ${cause}`]),
    ...cleared.map(({ reason, cause }): Row => ["Healed", "green", `${reason}: ${cause}`]),
    ...(findings.length > 0 || done ? [acted] : []),
    ...[...fixes].map((fix): Row => ["Fix", "green", fix]),
  ];
}

function nodeRows({ name, time, reason, cause, fix }: NodeExplanation, nowMs: number): Row[] {
  return [
    ["Node", "bold", `${name} (${reported(time, nowMs)})`],
    ["Cause", "red", `${reason}: ${cause}`],
    ...(fix ? [["Fix", "green", fix] satisfies Row] : []),
  ];
}

function unscheduledRows(names: string[]): Row[] {
  const text = `No node has taken ${quoted(names)} yet, so no agent can see why; kubectl describe pod gives the scheduler's reason.`;
  return [["Waiting", "yellow", text]];
}

function describePod({ name, node, state, time }: PodExplanation, nowMs: number): string {
  return `${name}${node ? ` on ${node}` : ""} (${state === "unknown" ? "" : `${state}; `}${reported(time, nowMs)})`;
}

function reported(time: string, nowMs: number): string {
  return `reported ${formatRoughly(nowMs - Date.parse(time))} ago`;
}
