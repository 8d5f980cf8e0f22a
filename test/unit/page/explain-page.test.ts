import { afterAll, describe, expect, test } from "bun:test";
import { renderExplainPage } from "../../../agent/cli/page/explain-page.tsx";
import { explain } from "../../../agent/cluster/explain.ts";
import { parseTarget } from "../../../agent/runs/target.ts";
import { BrowserPage, lacksBrowser, removePages } from "../../harness/browser.ts";
import { at, clusterOf, DEFAULTS, exited, meta, NOW_MS, pod } from "../explain/objects.ts";
import { cli } from "../journal/cli.ts";
import { HOSTILE, nightlyRun, wideRun } from "./samples.ts";

afterAll(removePages);
const { answer, nowMs } = await nightlyRun();
const html = renderExplainPage(answer, nowMs);

describe.skipIf(lacksBrowser())("the page of a run", () => {
  test("gives the verdict, cause and fix within a phone's first screen, and then the rest in order", async () => {
    using page = await BrowserPage.open(html, { screen: "phone", scheme: "dark" });
    expect((await page.texts("header dt")).slice(0, 3)).toEqual(["Cause", "Fix", "Step"]);
    expect((await page.texts(".outcome"))[0]).toContain("failed");
    const fixEnd = 'document.querySelectorAll("header dd")[1].getBoundingClientRect().bottom';
    expect(await page.view.evaluate(`${fixEnd} < innerHeight`)).toBe(true);
    expect(await page.texts("h2")).toEqual(["Where the time went", "Memory", "What changed", "Recent runs", "Log"]);
    expect(await page.scrollsSideways()).toBe(false);
    expect([page.requests, page.complaints]).toEqual([[], []]);
  });

  test("opens a step by click and by keyboard, and a fan-out's steps within it", async () => {
    using page = await BrowserPage.open(html);
    expect(await page.texts(".inside dd")).toEqual([]);
    for (const key of ["Tab", "Enter"]) await page.view.press(key);
    expect(await page.texts(".inside dd")).toContainEqual(expect.stringMatching(/^extract: succeeded/));
    await page.view.press("Enter");
    await page.view.click(".step:has(.members) > summary");
    expect(await page.texts(".members summary")).toHaveLength(8);
    await page.view.click(".members summary");
    expect(await page.texts(".inside dd")).toContainEqual(expect.stringMatching(/^shard\(5:eu\): succeeded/));
  });

  test("marks kills and raises in words and shapes, and gives no two phases one texture", async () => {
    using page = await BrowserPage.open(html);
    expect(await page.texts(".memory .caption")).toEqual([
      "peaked at 90Mi (request 128Mi, limit 256Mi)",
      "peaked at 340Mi (request 128Mi, limit 256Mi, raised to 512Mi). This is the highest of 8 pods (1 raised).",
      "peaked at 256Mi or more (request 128Mi, limit 256Mi), and was OOM-killed",
    ]);
    const count = (selector) => page.view.evaluate(`document.querySelectorAll("${selector}").length`);
    expect([await count(".memory .raise"), await count(".memory .kill")]).toEqual([1, 1]);
    const textures = await page.view.evaluate('[...document.querySelectorAll("pattern path")].map((p) => p.outerHTML)');
    expect(new Set(textures).size).toBe(12);
  });

  test("keeps users' text as text, and would run no markup that got through", async () => {
    const fields = ["name", "namespace", "summary", "fix", "details", "detail", "log", "node", "fanOut", "container"];
    const poison = (value, field) => {
      if (typeof value === "string") return fields.includes(field) ? `${value}${HOSTILE}\u202e` : value;
      if (Array.isArray(value)) return value.map((each) => poison(each, field));
      if (!value || typeof value !== "object") return value;
      return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, poison(each, key)]));
    };
    const hostile = renderExplainPage(poison(answer, ""), nowMs);
    expect(hostile).not.toContain("\u202e");
    using page = await BrowserPage.open(hostile, { screen: "phone" });
    expect(await page.view.evaluate('document.querySelectorAll("img, a, script").length')).toBe(0);
    expect(await page.texts("h1")).toEqual([`nightly${HOSTILE}`]);
    expect(await page.scrollsSideways()).toBe(false);

    using broken = await BrowserPage.open(html.replace("<main>", "<script>document.title = 'ran'</script><main>"));
    expect(await broken.view.evaluate("document.title")).toBe("nightly: failed");
    expect(broken.complaints.join()).toContain("Content Security Policy");
  });

  test("folds a fan-out of 5,000 into one row, and still has each of them", async () => {
    using page = await BrowserPage.open(renderExplainPage(await wideRun(5000), NOW_MS + 3_600_000));
    expect((await page.texts("summary")).length).toBeLessThan(6);
    expect(await page.view.evaluate('document.querySelectorAll(".members summary").length')).toBe(5000);
  });
});

test("a container with no limit is not drawn as nearly full", () => {
  const unlimited = structuredClone(answer);
  Object.assign(unlimited.steps.find(({ name }) => name === "extract").usage.containers[0], {
    requests: {},
    limits: {},
  });
  const [, row] = renderExplainPage(unlimited, nowMs).split('class="row memory"');
  expect(row).toContain("peaked at 90Mi, with no limit");
  expect(row).not.toContain("track");
  expect(Number.parseFloat(/width="(.*?)%"/.exec(row)[1])).toBeCloseTo(100 * (90 / 512 / 1.04), 1);
});

test("an answer for a page hides credentials and variables' values, and the terminal's does not", async () => {
  const key = ["-----BEGIN PRIVATE KEY-----", ...Array(30).fill("QUJD".repeat(16))];
  const log = [...key, "+ connect hunter2-of-env", `GET https://me:${"p".repeat(500)}@db/`, "token=abc123"].join("\n");
  const container = { name: "main", env: [{ name: "DB", value: "hunter2-of-env" }] };
  const status = { startTime: at(0), conditions: [{ type: "Failed", status: "True", reason: "BackoffLimitExceeded" }] };
  const objects = {
    jobs: [{ metadata: meta("load"), spec: { template: { spec: { containers: [container] } } }, status }],
    pods: [pod(meta("load-1", "Job/load"), "Failed", { main: exited(3) })],
    log,
  };
  const ask = async (redacts) =>
    renderExplainPage(
      await explain(Object.assign(clusterOf(objects), { redacts }), parseTarget(["load"]), DEFAULTS),
      NOW_MS,
    );
  const secrets = ["QUJD", "hunter2", "pppp", "abc123"];
  const [plain, redacted] = [await ask(false), await ask(true)];
  expect(secrets.filter((secret) => plain.includes(secret))).toEqual(secrets);
  expect(secrets.filter((secret) => redacted.includes(secret))).toEqual([]);
  expect(redacted).toContain("+ connect [hidden]");
});

test.each([
  [["explain", "a", "--html=x", "--json"], "give --html or --json, not both"],
  [["explain", "a", "--html=x", "--watch"], "give --wait in place of --watch"],
  [["report", "--html=x", "-o", "json"], "give --html or --json, not both"],
])("%j is refused", async (args, words) => {
  expect(await cli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
});
