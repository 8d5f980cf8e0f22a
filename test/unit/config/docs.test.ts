import { expect, test } from "bun:test";
import { join } from "node:path";
import { formatDuration } from "../../../agent/base/units.ts";
import { DECLARATIONS } from "../../../agent/catalog.ts";
import schema from "../../../proto/config.schema.json";
import { type Json, stepwarden } from "../../harness/index.ts";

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
