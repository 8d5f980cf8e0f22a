import { afterAll, describe, expect, test } from "bun:test";
import { renderReportPage } from "../../../agent/cli/page/report-page.tsx";
import { BrowserPage, lacksBrowser, removePages } from "../../harness/browser.ts";
import { HOSTILE, weeklyReport } from "./samples.ts";

afterAll(removePages);
const report = await weeklyReport();
const html = renderReportPage(report, Date.parse(report.period.to));
const column = (page, place) => page.texts(`section:nth-of-type(2) tbody td:nth-child(${place})`);

describe.skipIf(lacksBrowser())("the report's page", () => {
  test("a column sorts by value, by click and by keyboard, with what is unknown last", async () => {
    using page = await BrowserPage.open(html);
    const headers = await page.texts("section:nth-of-type(2) th");
    const place = headers.indexOf("Usual") + 1;
    expect(await column(page, 1)).toEqual(["nightly", "ingest", "broken", HOSTILE]);
    await page.view.click(`th:nth-child(${place}) button`);
    expect(await column(page, place)).toEqual(["1h10m", "9m", "45s", "-"]);
    await page.view.press("Enter");
    expect(await column(page, place)).toEqual(["45s", "9m", "1h10m", "-"]);
    expect(await page.texts("[aria-sort=ascending]")).toEqual(["Usual"]);
    await page.view.click("th button");
    expect(await column(page, 1)).toEqual([HOSTILE, "broken", "ingest", "nightly"]);
    expect(await page.texts("[aria-sort]")).toEqual(["Template"]);
    expect([page.requests, page.complaints]).toEqual([[], []]);
  });

  test("each day's counts are in words too, and a phone scrolls only the tables sideways", async () => {
    using page = await BrowserPage.open(html, { screen: "phone", scheme: "dark" });
    const days = (await page.texts(".days > div")).map((day) => day.match(/\d+/g).map(Number));
    expect(days.reduce((sum, [failed]) => sum + failed, 0)).toBe(report.total.failed);
    expect(days.reduce((sum, [, succeeded]) => sum + succeeded, 0)).toBe(report.total.succeeded);
    expect(await page.scrollsSideways()).toBe(false);
  });
});
