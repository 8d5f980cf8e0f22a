const COLOURS: Record<string, number> = { debug: 90, info: 36, warn: 33, error: 31 };

/** A log record as one line for a terminal. */
export function readableLine(record: Record<string, unknown>, colour: boolean): string {
  const { level, time, msg, node: _node, uid: _uid, namespace, pod, detail, ...rest } = record;
  const paint = (code: number | undefined, text: string): string => (colour ? `\x1b[${code}m${text}\x1b[0m` : text);
  const subject = [namespace, pod].filter(Boolean).join("/");
  const fields = Object.entries(rest).map(([key, value]) => `${key}=${value}`);
  return [
    String(time).slice(11, 19),
    paint(COLOURS[String(level)], String(level).toUpperCase().padEnd(5)),
    [subject, msg, detail].filter(Boolean).join(": "),
    ...(fields.length > 0 ? [paint(90, fields.join(" "))] : []),
  ].join(" ");
}
