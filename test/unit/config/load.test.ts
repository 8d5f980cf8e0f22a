import { afterAll, describe, expect, test } from "bun:test";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { UserError } from "../../../agent/base/errors.ts";
import { loadConfig } from "../../../agent/config/load.ts";
import { parseYaml } from "../../../agent/config/yaml.ts";

const dir = mkdtempSync(join(tmpdir(), "stepwarden-config-"));
afterAll(() => rmSync(dir, { recursive: true }));

let files = 0;
function load(content: string | Uint8Array, extension = "yaml") {
  const path = join(dir, `${files++}.${extension}`);
  writeFileSync(path, content);
  return loadConfig(path);
}

async function refusal(content: string, extension = "yaml") {
  const error = await load(content, extension).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UserError);
  return error.message.replace(/^config \S+: /, "");
}

const rule = (body: string) => `rules:\n  SandboxFailed: ${body}\n`;

test("with no file, only pods that can never finish are ended, and every opt-in is off", async () => {
  const { rules, ...rest } = await loadConfig(undefined);
  const ending = Object.entries(rules).filter(([, { action }]) => action === "end");
  expect(ending.map(([reason, { endAfterMs }]) => [reason, endAfterMs])).toEqual([
    ["InitContainerOOMKilled", 5000],
    ["SandboxLost", 60_000],
    ["SupersededAttempt", 30_000],
  ]);
  expect(rest).toMatchObject({
    namespaces: [],
    kernelLog: false,
    readWorkflows: false,
    hold: { enabled: false, forMs: 60_000 },
    limits: { evictionsPerStep: 2, endsPerMinute: 10, nodeWarmupMs: 300_000, restateForMs: 120_000 },
    breaker: { pods: 5, windowMs: 300_000, cooldownMs: 600_000 },
    progress: { enabled: true, intervalMs: 5000, writesPerSecond: 5 },
    journal: { maxBytes: 64 * 2 ** 20 },
  });
});

test.each(["", "# nothing yet\n", "---\n", "{}", "rules:\nhold:\nnamespaces:\n"])(
  "%j means the defaults",
  async (text) => {
    expect(await load(text)).toEqual(await loadConfig(undefined));
  },
);

describe("one configuration, however it is saved", () => {
  const yaml = "rules:\n  SandboxFailed:\n    action: end\n    after: 20m\nnamespaces:\n  - ci\n";
  const value = { rules: { SandboxFailed: { action: "end", after: "20m" } }, namespaces: ["ci"] };
  test.each<[string, string | Uint8Array]>([
    ["plain", yaml],
    ["CRLF", yaml.replaceAll("\n", "\r\n")],
    ["bare CR", yaml.replaceAll("\n", "\r")],
    ["a BOM", `\ufeff${yaml}`],
    ["UTF-16LE", Buffer.from(`\ufeff${yaml}`, "utf16le")],
    ["UTF-16BE", Buffer.from(`\ufeff${yaml}`, "utf16le").swap16()],
    ["no-break spaces", yaml.replaceAll(" ", "\u00a0")],
    ["document marks", `---\n${yaml}---\n`],
    ["a name twice", `${yaml}  - ci\n`],
    ["a merge key", "rules:\n  VolumeStuck: &e {action: end}\n  SandboxFailed: {<<: *e, after: 20m}\nnamespaces: [ci]"],
    ["compact JSON", JSON.stringify(value)],
    ["JSON with tabs and a BOM", `\ufeff${JSON.stringify(value, null, "\t")}`],
  ])("%s", async (_name, content) => {
    const { rules, namespaces } = await load(content);
    expect(rules.SandboxFailed).toEqual({ action: "end", reportAfterMs: 0, endAfterMs: 1_200_000 });
    expect(namespaces).toEqual(["ci"]);
  });
});

test.each([
  ["10m", 600_000],
  ["600s", 600_000],
  ["1h30m", 5_400_000],
  ["1h 30m", 5_400_000],
  ["1.5h", 5_400_000],
  ["500ms", 500],
  ["7d", 604_800_000],
  ["0s", 0],
])("the duration %s is %d ms", async (text, ms) => {
  expect((await load(rule(`{action: end, after: ${text}}`))).rules.SandboxFailed.endAfterMs).toBe(ms);
});

test.each([
  ["32Mi", 32 * 2 ** 20],
  ["1GiB", 2 ** 30],
  ["50MB", 50e6],
])("the size %s is %d bytes", async (text, bytes) => {
  expect((await load(`journal: {maxSize: ${text}}`)).journal.maxBytes).toBe(bytes);
});

test("`after` delays whichever action the rule has, and a pod is reported no later than it is ended", async () => {
  const stuck = async (body: string) => (await load(`rules: {VolumeStuck: ${body}}`)).rules.VolumeStuck;
  expect(await stuck("{after: 5m}")).toMatchObject({ action: "report", reportAfterMs: 300_000 });
  expect(await stuck("{action: end, after: 5m}")).toMatchObject({ reportAfterMs: 120_000, endAfterMs: 300_000 });
  expect(await stuck("{action: end, after: 30s}")).toMatchObject({ reportAfterMs: 30_000, endAfterMs: 30_000 });
  expect(await stuck("{action: off}")).toMatchObject({ action: "off" });
});

test.each([
  ["rules: {sandboxfailed: {}}", '"rules.sandboxfailed"', 'did you mean "SandboxFailed"?'],
  ["log_level: warn", '"log_level"', 'did you mean "logLevel"?'],
  ["rules:\nSandboxFailed: {}", '"SandboxFailed"', 'did you mean "rules.SandboxFailed"?'],
  ["rules:\n  SandboxFailed:\n  action: end", '"rules.action"', "indent it"],
  ["rules:\n  logLevel: warn", '"rules.logLevel"', "top level"],
  ["rules:\n  - SandboxFailed: {action: end}", '"rules"', "not a list"],
  ["- rules: {}", "the file", "not a list"],
  ["hold.enabled: true", '"hold.enabled"', 'write "enabled" below "hold:"'],
  ["config:\n  kernelLog: true", '"config"', "the chart's values"],
  ["hold: {colour: red}", '"hold.colour"', "the keys here are enabled, for"],
  ["hold: true", '"hold"', "did you mean {enabled: true}?"],
  [rule("off"), '"rules.SandboxFailed"', "did you mean {action: off}?"],
  [rule("{action:end}"), '"rules.SandboxFailed.action:end"', 'did you mean "action: end"?'],
  [rule("{action: End}"), '"rules.SandboxFailed.action"', "did you mean end?"],
  [rule("{action: ｅｎｄ}"), '"rules.SandboxFailed.action"', "did you mean end?"],
  [rule("{action: false}"), '"rules.SandboxFailed.action"', '"off", in quotes'],
  [rule("{action: }"), '"rules.SandboxFailed.action"', "not empty"],
  [rule("{after: 600}"), '"rules.SandboxFailed.after"', "did you mean 600s or 600m?"],
  [rule("{after: 10 minutes}"), '"rules.SandboxFailed.after"', "did you mean 10m?"],
  [rule('{after: "1,5h"}'), '"rules.SandboxFailed.after"', "did you mean 1.5h?"],
  [rule("{after: 8d}"), '"rules.SandboxFailed.after"', "between 0s and 7d"],
  ["rules: {ContainerOOMKilled: {action: end}}", '"rules.ContainerOOMKilled.action"', "does not help"],
  ["kernelLog: yes", '"kernelLog"', "did you mean true?"],
  ['kernelLog: "true"', '"kernelLog"', "true, without quotes"],
  ['limits: {endsPerMinute: "10"}', '"limits.endsPerMinute"', "10, without quotes"],
  ["limits: {endsPerMinute: 0}", '"limits.endsPerMinute"', "from 1 to 600, not 0"],
  ["limits: {endsPerMinute: .inf}", '"limits.endsPerMinute"', "not Infinity"],
  ["journal: {maxSize: 67108864}", '"journal.maxSize"', "did you mean 64Mi?"],
  ["journal: {maxSize: 1gb}", '"journal.maxSize"', "did you mean 1Gi?"],
  ["journal: {maxSize: 2Gi}", '"journal.maxSize"', "between 1Mi and 1Gi"],
  ["namespaces: batch ci", '"namespaces"', "did you mean [batch, ci]?"],
  ["namespaces: [Prod]", '"namespaces.0"', "did you mean prod?"],
  ["namespaces: [2024]", '"namespaces.0"', '"2024", in quotes'],
  ['namespaces: ["*"]', '"namespaces.0"', "[], which means all"],
  ["logLevel: WARNING", '"logLevel"', "did you mean warn?"],
  ["logLevel: &self [*self]", '"logLevel"', "not a list"],
  ["rules:\n\tSandboxFailed: {}", "line 2 (SandboxFailed", "Tabs are not allowed"],
  ["logLevel: warn\nlogLevel: info", "line 2 (logLevel", "must be unique"],
  ['{"logLevel":"warn","logLevel":"info"}', '"logLevel"', "must be unique"],
  ['{\n\t"logLevel": "warn"\n\t"kernelLog": true}', "line 3", "Missing ,"],
  ["```yaml\nlogLevel: warn\n```", "line 1", "```yaml"],
  ['// mine\n{"logLevel": "warn"}', "line 1", "// mine"],
  ["logLevel: warn\n---\nkernelLog: true", "more than one YAML document", "remove"],
])("%j is refused, naming %s and saying %s", async (text, place, advice) => {
  const message = await refusal(text);
  expect(message).toContain(place);
  expect(message).toContain(advice);
});

test("the size, the nesting, the aliases and the namespaces have limits", async () => {
  const padded = (bytes: number) => "logLevel: warn\n#".padEnd(bytes, "x");
  expect((await load(padded(65_536))).logLevel).toBe("warn");
  expect(await refusal(padded(65_537))).toContain("larger than 64 KiB");
  expect(await refusal("[".repeat(5000))).toContain("more than 8 levels");
  const repeat = (item: string) => `[${Array(8).fill(item)}]`;
  expect(await refusal(`a: &a ${repeat("1")}\nb: &b ${repeat("*a")}\nc: ${repeat("*b")}`)).toContain("alias");
  const names = (count: number) => `namespaces: [${Array.from({ length: count }, (_, index) => `n${index}`)}]`;
  expect((await load(names(50))).namespaces).toHaveLength(50);
  expect(await refusal(names(51))).toContain("at most 50 names, since each costs a watch, not a list of 51");
});

describe("a .json file", () => {
  const json = JSON.stringify({ logLevel: "warn", hold: { enabled: true }, progress: { enabled: true } }, null, "\t");
  test.each<[string, string | Uint8Array]>([
    ["YAML in it", '# "logLevel": "info"\nlogLevel: warn\nhold: {enabled: true}'],
    ["CRLF", json.replaceAll("\n", "\r\n")],
    ["no-break spaces", json.replaceAll(" ", "\u00a0")],
    ["document marks", `---\n${json}\n---\n`],
    ["a BOM", `\ufeff${json}`],
    ["UTF-16LE", Buffer.from(`\ufeff${json}`, "utf16le")],
    ["UTF-16BE", Buffer.from(`\ufeff${json}`, "utf16le").swap16()],
  ])("is read with %s", async (_name, content) => {
    expect(await load(content, "json")).toMatchObject({ logLevel: "warn", hold: { enabled: true } });
  });

  test.each([
    ['{"logLevel":"warn", "logLevel" :"info"}', '"logLevel" :"info"}): Map keys must be unique'],
    [`{"namespaces":[${'"ci",'.repeat(30)}"ci"],"hold":{},"hold":{}}`, '"hold":{}}): Map keys must be unique'],
    ['{"logLevel":"warn","log\\u004cevel":"info"}', "Map keys must be unique"],
    ['{"logLevel":"a\\":"}', '"logLevel" must be'],
    ['{rules: {SandboxLost: {action: "off"}}, rules: {}}', "Map keys must be unique"],
    ['{"logLevel": "warn"', "line 1"],
    ["[".repeat(9) + "]".repeat(9), "more than 8 levels"],
    ["[".repeat(30_000) + "]".repeat(30_000), "more than 8 levels"],
    ["{}".padEnd(65_537), "larger than 64 KiB"],
  ])("is refused: %#", async (text, cause) => {
    expect(await refusal(text, "json")).toContain(cause);
  });
});

test.each(['"warn:\u00a0x"', "'warn,\u00a0x'", "warn\u00a0x"])("the no-break space in the value %s stays", (value) => {
  expect(parseYaml(`a:\n\u00a0\u00a0b:\u00a0${value}\u00a0# note`)).toEqual({ a: { b: value.replace(/["']/g, "") } });
});

test("a path that is no file is named", async () => {
  await expect(loadConfig(join(dir, "absent"))).rejects.toThrow(`config ${dir}/absent: there is no such file`);
  await expect(loadConfig(dir)).rejects.toThrow("it is a folder");
});

test("any value under any key is accepted, or refused in one printable line that names the key", async () => {
  const keys = fc.constantFrom("rules", "namespaces", "kernelLog", "hold", "limits", "journal", "logLevel");
  const values = fc.jsonValue({ stringUnit: "binary", maxDepth: 3 });
  const property = fc.asyncProperty(keys, values, async (key, value) => {
    const message = await load(JSON.stringify({ [key]: value })).then(
      () => `"${key}`,
      (error) => error.message,
    );
    expect(message).toContain(`"${key}`);
    expect(message).not.toMatch(/\p{Cc}/u);
  });
  await fc.assert(property, { seed: 6, numRuns: 200 });
});
