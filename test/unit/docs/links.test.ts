import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { filesMatching, ROOT, read, withoutCodeBlocks } from "./pages.ts";

/** As GitHub makes them from the headings. */
function anchorsOf(path) {
  const headings = withoutCodeBlocks(read(path)).match(/(?<=^#+ ).+/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

function resolves(path, anchor) {
  return existsSync(join(ROOT, path)) && (anchor === undefined || anchorsOf(path).includes(anchor));
}

function brokenLinks(page, text) {
  const targets = [...withoutCodeBlocks(text).matchAll(/(?:\]\(|src=")([^)"\s]+)/g)].map(([, target]) => target);
  return targets.filter((target) => {
    const [file, anchor] = target.split("#");
    return !/^https?:/.test(file) && !resolves(file ? join(dirname(page), file) : page, anchor);
  });
}

test.each(filesMatching("*.md", "{docs,proto,test,deploy}/**/*.md"))("the links of %s resolve", (page) => {
  expect(brokenLinks(page, read(page))).toEqual([]);
});

test("a link to a missing page or heading is noticed", () => {
  const text = "[a](absent.md) [b](findings.md#absent) [c](#absent) [d](findings.md#oom-kills) [e](../LICENSE)";
  expect(brokenLinks("docs/usage.md", text)).toEqual(["absent.md", "findings.md#absent", "#absent"]);
});

test("the pages and headings that the code, the chart and the alerts name exist", () => {
  const files = filesMatching("{agent,proto,scripts}/**/*.ts", "deploy/**/*.{yaml,json,tpl,txt}");
  const mentions = files.flatMap((file) => read(file).match(/\bdocs\/[\w-]+\.md(#[\w-]+)?/g) ?? []);
  expect(mentions).toContain("docs/configuration.md");
  expect(mentions.filter((mention) => !resolves(...mention.split("#")))).toEqual([]);
});

test("the README leads to every page of the manual", () => {
  expect(filesMatching("docs/*.md").filter((page) => !read("README.md").includes(`](${page})`))).toEqual([]);
});
