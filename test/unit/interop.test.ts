import { afterAll, expect, test } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { argo } from "../interop/argo/index.ts";
import { findReleases, labelOf } from "../interop/dist.ts";
import { select } from "../interop/select.ts";
import { tekton } from "../interop/tekton/index.ts";

const root = mkdtempSync(join(tmpdir(), "engines-"));
afterAll(() => rmSync(root, { recursive: true }));

function folder(name: string, versions: string[], entries = ["workflow-controller", "argoexec", "crds"]) {
  mkdirSync(join(root, name));
  for (const version of versions) {
    for (const entry of entries) mkdirSync(join(root, name, version, entry), { recursive: true });
  }
  return join(root, name);
}

test("the interop suite finds every version, oldest first", () => {
  const ARGO_DIST = folder("full", ["v3.10.0", "v3.5.1", "notes"]);
  expect(findReleases({ ARGO_DIST }).map(labelOf)).toEqual(["argo/v3.5.1", "argo/v3.10.0"]);
});

test.each([
  ["no variable", {}, /no engine to run: supply ARGO_DIST.* or TEKTON_DIST/],
  ["no folder", { TEKTON_DIST: join(root, "absent") }, /TEKTON_DIST names .*absent, which does not exist/],
  ["no version", { ARGO_DIST: folder("empty", []) }, /has no folder such as v1\.2\.3/],
  ["half a release", { ARGO_DIST: folder("half", ["v3.5.1"], ["argoexec"]) }, /lacks workflow-controller, crds/],
])("with %s, the interop suite says what is missing", (_, env, message) => {
  expect(() => findReleases(env)).toThrow(message);
});

test("--case takes a prefix of a case's name", () => {
  const names = [...argo.cases, ...tekton.cases].map(({ name }) => name);
  const chosen = (prefix) => select("case", names, (name) => name, [prefix]);
  expect(chosen("init-oom")).toHaveLength(4);
  expect(chosen("init-oom-on")).toEqual(["init-oom-once"]);
  expect(() => chosen("F")).toThrow("--case F matches none of");
});
