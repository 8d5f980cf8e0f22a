import { afterAll, expect, test } from "bun:test";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { readManifestFiles, replaceFiles } from "../../../agent/cli/manifest-files.ts";
import { podUsage } from "../advice/runs.ts";
import { cli } from "../journal/cli.ts";
import { serveApi } from "../mock-api.ts";
import { ADVISED, batch, ROOMY, toYaml } from "./plans.ts";

const dir = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "stepwarden-manifests-")));
const fiveOf = (name, uid = (n) => `${name}-${n}`) =>
  [1, 2, 3, 4, 5].map((n) => {
    const usage = podUsage({}, { template: name, step: name, owner: { kind: "Job", name, uid: uid(n) } });
    return {
      metadata: { namespace: "ci", uid: `${name}-${n}`, annotations: { "stepwarden/usage": JSON.stringify(usage) } },
    };
  });
const pods = [...["a", "b", "c"].flatMap((name) => fiveOf(name)), ...fiveOf("fan-out", () => "one")];
let podLists = 0;
const server = await serveApi(dir, ({ url }) => {
  if (url.includes("/ci/pods")) podLists++;
  return Response.json({ items: url.includes("/ci/pods") ? pods : [] });
});
afterAll(() => {
  server.stop();
  fs.rmSync(dir, { recursive: true });
});

const job = (name, resources = ROOMY) =>
  batch("Job", { name, namespace: "ci" }, { template: { spec: { containers: [{ name: "main", resources }] } } });
const usage = (cwd, args, options) => cli(["usage", "--kubeconfig", server.kubeconfig, ...args], { cwd, ...options });
const read = (...path) => fs.readFileSync(join(...path), "utf8");
const tree = (resources) => ({
  "jobs/a b.yaml": `\ufeff# é\n${toYaml(job("a", resources))}`.replaceAll("\n", "\r\n"),
  "jobs/.hidden/b.json": JSON.stringify(job("b", resources), null, 2),
  "elsewhere/c.yml": toYaml(job("c", resources)).trimEnd(),
  "jobs/fan-out.yaml": toYaml(job("fan-out")),
  "jobs/other.yaml": "not: [yaml",
});
function plant(files = tree()) {
  const root = fs.mkdtempSync(join(dir, "tree-"));
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(root, name)), { recursive: true });
    fs.writeFileSync(join(root, name), text);
  }
  fs.symlinkSync("../elsewhere/c.yml", join(root, "jobs/link.yaml"));
  return root;
}
const harvest = (root) => Object.fromEntries(Object.keys(tree()).map((name) => [name, read(root, name)]));

test("git apply and patch both take the diff, and it changes nothing itself", async () => {
  const root = plant();
  const { bytes, stderr, code } = await usage(root, ["-f", "jobs", "-f", "jobs/a b.yaml"]);
  expect([code, harvest(root)]).toEqual([0, tree()]);
  expect(stderr).toBe(
    "stepwarden: jobs/fan-out.yaml:5: fan-out is not lowered: fan-out has 1 good run of the 5 that it takes\n" +
      "stepwarden: --write would change 6 values in 3 files\n",
  );
  for (const command of [
    ["git", "apply", "--whitespace=nowarn"],
    ["patch", "-p1"],
  ]) {
    const cwd = plant();
    expect(Bun.spawnSync(command, { cwd, stdin: bytes }).exitCode).toBe(0);
    expect(harvest(cwd)).toEqual(tree(ADVISED));
  }
});

test("--write keeps the mode, the owner and links, and has nothing to do a second time", async () => {
  const root = plant();
  const target = join(root, "elsewhere/c.yml");
  fs.chmodSync(target, 0o640);
  if (process.getuid() === 0) fs.chownSync(target, 1234, 5678);
  const { mode, uid, gid, ino } = fs.statSync(target);
  expect((await usage(root, ["-f", "jobs", "--write"])).stderr).toContain("changed 6 values in 3 files");
  expect(harvest(root)).toEqual(tree(ADVISED));
  expect(fs.statSync(target)).toMatchObject({ mode, uid, gid });
  expect(fs.statSync(target).ino).not.toBe(ino);
  expect(fs.lstatSync(join(root, "jobs/link.yaml")).isSymbolicLink()).toBe(true);
  expect(fs.readdirSync(dirname(target))).toEqual(["c.yml"]);
  const again = JSON.parse((await usage(root, ["-f", "jobs", "--write", "--json"])).stdout);
  expect(again).toMatchObject({ changed: [], omissions: [{ step: "fan-out", outcome: "not-lowered" }] });
});

test("no file is replaced if one has changed since it was read", async () => {
  const root = plant();
  const { files, realPaths } = await readManifestFiles([join(root, "jobs")]);
  fs.appendFileSync(join(root, "elsewhere/c.yml"), "\n# edited");
  const [before, names] = [harvest(root), fs.readdirSync(root, { recursive: true })];
  const changed = files.map((file) => ({ file, text: "" }));
  expect(() => replaceFiles(changed, realPaths)).toThrow(
    /link.yaml has changed since it was read.*no file was changed/,
  );
  expect([harvest(root), fs.readdirSync(root, { recursive: true })]).toEqual([before, names]);
});

test("standard input gives a diff, and a name narrows it", async () => {
  const stdin = Buffer.from(["a", "b"].map((name) => toYaml(job(name))).join("---\n"));
  const { changed } = JSON.parse((await usage(dir, ["b", "-f", "-", "--json"], { stdin })).stdout);
  expect(changed).toMatchObject([{ changes: [{ step: "b", from: "2Gi", to: "240Mi" }, { step: "b" }] }]);
  expect(changed[0].diff).toStartWith("--- a/stdin\n+++ b/stdin\n@@");
});

test.each([
  [["--write"], "--write needs -f"],
  [["-f", "-", "--write"], "--write cannot change stdin"],
  [["-f", "absent"], "cannot read absent: there is no such file"],
  [["-f", "jobs/other.yaml"], "holds no manifest of these kinds: Workflow,"],
  [["-f", "jobs/wide.yaml"], "jobs/wide.yaml: it is not in UTF-8"],
  [["-f", "jobs/broken.yaml"], "jobs/broken.yaml:2: it is not valid YAML"],
])("%j is refused", async (args, message) => {
  const root = plant({
    ...tree(),
    "jobs/wide.yaml": Buffer.from("\ufeffkind: Job", "utf16le"),
    "jobs/broken.yaml": "kind: Job\na: b: c",
  });
  expect(await usage(root, args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
});

test("a name beside the files takes no further list of pods", async () => {
  const countLists = async (...name) => {
    const before = podLists;
    expect((await usage(plant(), ["-f", "jobs", ...name])).code).toBe(0);
    return podLists - before;
  };
  expect(await countLists("a")).toBe(await countLists());
});
