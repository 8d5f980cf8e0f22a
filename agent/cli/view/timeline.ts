import type { TimelineEntry } from "../../node/journal/timeline/timeline-builder.ts";
import type { PodName } from "../../runs/selection.ts";
import { pad } from "./table.ts";
import { type Style, type Terminal, toJson } from "./terminal.ts";

const LABEL_WIDTH = 9;
const STYLES: Record<string, Style> = {
  found: "red",
  revised: "red",
  cleared: "green",
  decided: "yellow",
  acted: "yellow",
  agent: "cyan",
  note: "cyan",
};

export type TimelineLine = Omit<TimelineEntry, "record">;

/** A name may be used again, when an engine re-creates a pod. */
export function titleOf(pod: PodName | undefined): string {
  if (!pod) return "node";
  return pod.name ? `${pod.namespace}/${pod.name} (${pod.uid.slice(0, 8)})` : pod.uid;
}

export function entryJson({ time, label, text, pod, node, record }: TimelineEntry): string {
  return toJson({ time: new Date(time).toISOString(), label, node, pod, text, record });
}

/** On a terminal, a heading names the pod whenever that changes. In a pipe, every line stands alone. */
export class TimelineView {
  private day = "";
  private title = "";

  constructor(private readonly terminal: Terminal) {}

  lines({ time, label, text, pod, node }: TimelineLine): string[] {
    const { terminal } = this;
    const stamp = new Date(time).toISOString();
    const title = node ? `${titleOf(pod)} ${pod ? "on " : ""}${node}` : titleOf(pod);
    if (terminal.width === Infinity) return [terminal.line(`${stamp} ${title} ${label}: ${text}`)];
    const day = `${stamp.slice(0, 10)} UTC`;
    const headings = [
      ...(day === this.day ? [] : [terminal.line(["dim", day])]),
      ...(title === this.title ? [] : terminal.hang([], title, "bold")),
    ];
    this.day = day;
    this.title = title;
    const clock = `  ${stamp.slice(11, 19)} `;
    const head = pad([[STYLES[label], label]], { width: LABEL_WIDTH });
    return [...headings, ...terminal.hang([["dim", clock], ...head], text)];
  }
}
