import { expect, test } from "bun:test";
import { join } from "node:path";
import { formatDuration } from "../../../agent/base/units.ts";
import { DECLARATIONS } from "../../../agent/engines/catalog.ts";
import schema from "../../../proto/config.schema.json";
import { type Json, stepwarden } from "../../harness/index.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { codeIn, tableOf } from "../docs/pages.ts";

const page = await Bun.file(join(import.meta.dir, "../../../docs/configuration.md")).text();
const rows = page.replaceAll("`", "").replace(/ +/g, " ");

function defaultsOf({ properties }: Json, prefix = ""): string[] {
  return Object.entries<Json>(properties).flatMap(([key, value]) => {
    if (key === "rules") return [];
    if (value.properties) return defaultsOf(value, `${key}.`);
    return `| ${prefix}${key} | ${JSON.stringify(value.default).replaceAll('"', "")} |`;
  });
}

test("the manual gives every key with its default", () => {
  const wanted = defaultsOf(schema);
  expect(wanted).toContain("| hold.for | 1m |");
  expect(wanted.filter((row) => !rows.includes(row))).toEqual([]);
});

test("the manual gives every rule with its defaults", () => {
  for (const { reason, defaultAction: action, afterMs } of DECLARATIONS) {
    const waits = [afterMs.report, afterMs.end, afterMs.fail].map((ms) =>
      ms === undefined ? "-" : formatDuration(ms),
    );
    expect(rows).toContain(`| ${reason} | ${action} | ${waits.join(" | ")} |`);
  }
});

test("the manual gives every flag of `run` with its default", () => {
  const help = Bun.spawnSync([...stepwarden, "run", "--help"]).stdout.toString();
  const flags = [...help.matchAll(/^ {2}(--[a-z-]+).*?(?: \((.+)\))?$/gm)];
  const wanted = flags.map(([, name, value]) => (value ? `| ${name} | ${value} |` : `| ${name} | |`));
  expect(wanted).toContain("| --listen | :9753 |");
  expect(wanted.filter((row) => !rows.includes(row))).toEqual([]);
});

test("each range in the manual is taken to its ends, and no further", async () => {
  const takes = (key, value) =>
    parseConfig(key.split(".").reduceRight((inner, name) => ({ [name]: inner }), value)).then(Boolean, () => false);
  const ranges = tableOf("docs/configuration.md", "Key").flatMap(([key, , range]) => {
    const [, least, most] = range.replaceAll("`", "").match(/^(\d\w*) to (\w+)$/) ?? [];
    return least ? [{ key: codeIn(key)[0], least, most }] : [];
  });
  expect(ranges.length).toBeGreaterThan(10);
  const moved = (text, by) => (/^\d+$/.test(text) ? Number(text) + by : text.replace(/\d+/, (n) => +n + by / 100));
  for (const { key, least, most } of ranges) {
    const tried = [moved(least, -1), moved(least, 0), moved(most, 0), moved(most, 1)];
    expect(await Promise.all(tried.map((value) => takes(key, value))), key).toEqual([false, true, true, false]);
  }
});
