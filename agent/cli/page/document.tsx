/** @jsxImportSource hono/jsx */
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { formatTime } from "../../base/time.ts";
import { VERSION } from "../../base/version.ts";
import { formatMinute } from "../../runs/report/format.ts";
import { printable } from "../view/terminal.ts";
import style from "./page.css" with { type: "text" };

export interface Page {
  title: string;
  body: JSX.Element;
  /** Ours alone: it is not escaped. */
  script?: string;
  nowMs: number;
}

/** One file that loads nothing, and in which only our own style and script can take effect. */
export function renderDocument({ title, body, script, nowMs }: Page): string {
  const allow = (source: string): string => `'sha256-${Bun.SHA256.hash(source, "base64")}'`;
  const policy = [
    "default-src 'none'",
    `style-src ${allow(style)}`,
    ...(script ? [`script-src ${allow(script)}`] : []),
    "base-uri 'none'",
    "form-action 'none'",
  ];
  // A direction mark in a name could reorder the words around it.
  const render = (element: JSX.Element): string => printable(element.toString());
  return [
    '<!doctype html><html lang="en"><head><meta charset="utf-8">',
    `<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">`,
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    render(<title>{title}</title>),
    `<style>${style}</style></head><body>`,
    render(<main>{body}</main>),
    render(
      <footer>
        Written by stepwarden {VERSION} at {formatMinute(formatTime(nowMs))} UTC. Ages count from then.
      </footer>,
    ),
    script ? `<script>${script}</script>` : "",
    "</body></html>\n",
  ].join("\n");
}

export function Section({ title, children }: { title: string; children: Child }): JSX.Element {
  return (
    <section>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** A position on an axis, for an SVG attribute: the content security policy allows no `style`. */
export function percent(value: number, whole: number): string {
  return `${Number(((100 * value) / (whole || 1)).toFixed(2))}%`;
}
