// `bun test/bench/false-progress.ts FILE...` prints each progress that would be read from logs that should have none.
import { LogProgress } from "../../agent/model/progress/log-progress.ts";

/** Every value that a reader could see, if it looked after each update. */
export function readingsIn(text: string): string[] {
  const progress = new LogProgress();
  const readings: string[] = [];
  for (const update of text.split(/\n|(?=\r)/)) {
    progress.add([update]);
    const { value } = progress;
    if (value && value !== readings.at(-1)) readings.push(value);
  }
  return readings;
}

if (import.meta.main) {
  const files = process.argv.slice(2);
  let [lines, readings] = [0, 0];
  for (const file of files) {
    const text = await Bun.file(file).text();
    const found = readingsIn(text);
    lines += text.split("\n").length;
    readings += found.length;
    if (found.length > 0) console.log(`${file}: ${found.slice(0, 8).join(" ")}`);
  }
  console.log(`${readings} readings in ${lines} lines of ${files.length} files`);
}
