/** Adds up the series of one metric, in Prometheus's text format, that carry all of `labels`. */
export function sumOf(text: string, name: string, labels: Record<string, string> = {}): number {
  const wanted = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
  let sum = 0;
  for (const line of text.split("\n")) {
    const [, series, pairs = "", value] = /^(\w+)(?:\{(.*)\})? (\S+)$/.exec(line) ?? [];
    if (series !== name && series !== `stepwarden_${name}`) continue;
    if (wanted.every((pair) => pairs.split(",").includes(pair))) sum += Number(value);
  }
  return sum;
}
