import { renderExplainPage } from "../../agent/cli/page/explain-page.tsx";
import { BrowserPage, lacksBrowser, removePages } from "../harness/browser.ts";
import { wideRun } from "../unit/page/samples.ts";
import { percentile } from "./figures.ts";
import { range, type Section } from "./section.ts";

const TRIES = 5;
/** From the start of navigation until the frame after the page has loaded has been drawn. */
const OPEN_MS = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))";

/** The page of a made-up run of one fan-out, in Chromium. */
export const page: Section = async (_, show) => {
  if (lacksBrowser()) return;
  for (const steps of [500, 5000]) {
    const answer = await wideRun(steps);
    const start = performance.now();
    const html = renderExplainPage(answer, Date.now());
    show({ measure: `The page of ${steps} steps: writing it`, value: (performance.now() - start) / 1000, unit: "s" });
    show({ measure: "  its size", value: html.length / 2 ** 20, unit: "MiB" });
    const times = [];
    for (const _ of range(TRIES)) {
      using opened = await BrowserPage.open(html);
      times.push((await opened.view.evaluate(OPEN_MS)) / 1000);
    }
    show({ measure: `  opening it, slowest of ${TRIES}`, value: percentile(times, 100), unit: "s", target: 2 });
  }
  removePages();
};
