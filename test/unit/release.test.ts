import { expect, test } from "bun:test";
import { resolve } from "node:path";
import { notices } from "../../scripts/release/notices.ts";

/** With nothing on PATH, so that no case starts a build. */
function refusalOf(...args) {
  const script = resolve(import.meta.dir, "../../scripts/release.ts");
  const { exitCode, stderr } = Bun.spawnSync([process.execPath, script, ...args], { env: { PATH: "/nonexistent" } });
  expect(exitCode).toBe(1);
  return stderr.toString();
}

test.each([
  ["--image=registry.example.com/stepwarden:1.0", "--image takes a repository"],
  ["--image=registry.example.com/Team/stepwarden", "--image takes a repository"],
  ["--image=", "--image takes a repository"],
  ["--url=example.com/files", "--url takes an http or https URL"],
  ["--tag=1", "--tag"],
])("the release script refuses %s", (flag, words) => {
  expect(refusalOf(flag)).toContain(words);
});

test("with good flags, the release script names the programs that it lacks", () => {
  const flags = ["--image=localhost:5000/my-team/stepwarden", "--url=https://example.com/v1/"];
  expect(refusalOf(...flags)).toMatch(/on PATH: .*helm/);
});

test("the notices hold the licences of direct and indirect dependencies, and of no development tool", async () => {
  const text = await notices(resolve(import.meta.dir, "../.."));
  expect(text).toMatch(/^pino [\d.]+ \(MIT\)\n\n.*MIT License/m);
  expect(text).toMatch(/^sonic-boom [\d.]+ \(MIT\)$/m);
  expect(text).not.toContain("@biomejs");
});
