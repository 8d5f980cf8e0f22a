import { type InspectColor, styleText } from "node:util";

const COLOURS: Record<string, InspectColor> = { debug: "gray", info: "cyan", warn: "yellow", error: "red" };

/** A log record as one line for a terminal. */
export function readableLine(record: Record<string, unknown>, colour: boolean): string {
  const { level, time, msg, node: _node, uid: _uid, usage: _usage, namespace, pod, detail, ...rest } = record;
  const paint = (name: InspectColor | undefined, text: string): string =>
    colour && name ? styleText(name, text, { validateStream: false }) : text;
  const subject = [namespace, pod].filter(Boolean).join("/");
  const fields = Object.entries(rest).map(([key, value]) => `${key}=${value}`);
  return [
    String(time).slice(11, 19),
    paint(COLOURS[String(level)], String(level).toUpperCase().padEnd(5)),
    [subject, msg, detail].filter(Boolean).join(": "),
    ...(fields.length > 0 ? [paint("gray", fields.join(" "))] : []),
  ].join(" ");
}
