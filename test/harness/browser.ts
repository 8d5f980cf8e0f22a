import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Json } from "./api.ts";

const chromium = Bun.which("chromium");
let dir: string | undefined;

export const SCREENS = { laptop: { width: 1280, height: 800 }, phone: { width: 375, height: 740 } };

/** Whether the tests of the HTML pages must be skipped, which it says aloud. */
export function lacksBrowser(): boolean {
  if (!chromium) console.warn("SKIPPED the tests that need Debian's chromium on PATH");
  return !chromium;
}

export interface Look {
  screen?: keyof typeof SCREENS;
  scheme?: "light" | "dark";
}

/** A page in Chromium, which runs in a network namespace of its own so that it can reach nothing. */
export class BrowserPage {
  /** Every address that the page has asked for, and all that the browser has complained of. */
  readonly requests: string[] = [];
  readonly complaints: string[] = [];
  readonly view: Bun.WebView;

  private constructor(folder: string, screen: keyof typeof SCREENS) {
    const backend = { type: "chrome", path: join(folder, "chromium"), argv: ["--no-sandbox", "--hide-scrollbars"] };
    this.view = new Bun.WebView({ ...SCREENS[screen], backend: backend as Bun.WebView.Backend });
  }

  static async open(html: string, { screen = "laptop", scheme = "light" }: Look = {}): Promise<BrowserPage> {
    dir ??= prepareFolder();
    const file = join(dir, `${crypto.randomUUID()}.html`);
    writeFileSync(file, html);
    const page = new BrowserPage(dir, screen);
    const { view } = page;
    await view.navigate("about:blank");
    const on = (event: `${string}.${string}`, take: (data: Json) => void) =>
      view.addEventListener(event, ({ data }) => take(data));
    on("Network.requestWillBeSent", ({ request }) => request.url.endsWith(file) || page.requests.push(request.url));
    on("Log.entryAdded", ({ entry }) => page.complaints.push(entry.text));
    on("Runtime.exceptionThrown", ({ exceptionDetails }) => page.complaints.push(exceptionDetails.text));
    for (const domain of ["Network", "Log", "Runtime"]) await view.cdp(`${domain}.enable`);
    await view.cdp("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value: scheme }] });
    await view.cdp("Emulation.setDeviceMetricsOverride", { ...SCREENS[screen], deviceScaleFactor: 1, mobile: false });
    await view.navigate(pathToFileURL(file).href);
    return page;
  }

  /** What a reader sees of each element: nothing of what is folded away. */
  texts(selector: string): Promise<string[]> {
    const all = `[...document.querySelectorAll(${JSON.stringify(selector)})]`;
    return this.view.evaluate(`${all}.filter((each) => each.checkVisibility()).map((each) => each.innerText.trim())`);
  }

  scrollsSideways(): Promise<boolean> {
    return this.view.evaluate("document.documentElement.scrollWidth > innerWidth");
  }

  /** The whole page as a PNG. */
  async screenshot(): Promise<Buffer> {
    const { cssContentSize } = await this.view.cdp<Json>("Page.getLayoutMetrics");
    const clip = { ...cssContentSize, scale: 1 };
    const { data } = await this.view.cdp<Json>("Page.captureScreenshot", { clip, captureBeyondViewport: true });
    return Buffer.from(data, "base64");
  }

  [Symbol.dispose](): void {
    this.view.close();
  }
}

function prepareFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "stepwarden-browser-"));
  const script = `#!/bin/sh\nexec unshare --net --map-current-user ${chromium} "$@"\n`;
  writeFileSync(join(folder, "chromium"), script, { mode: 0o755 });
  return folder;
}

/** Chromium stays until the process exits, since a page that is opened just after it was killed fails. */
export function removePages(): void {
  if (dir) rmSync(dir, { recursive: true, force: true });
  dir = undefined;
}
