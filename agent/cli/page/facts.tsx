/** @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import type { Verdict } from "../../model/run.ts";
import type { Row } from "../view/explain-rows.ts";

const MARKS: Record<Verdict, string> = { running: "▶", waiting: "…", stuck: "■", failed: "✕", succeeded: "✓" };

/** The rows that the terminal prints, each label once. */
export function Facts({ rows }: { rows: Row[] }): JSX.Element | null {
  if (rows.length === 0) return null;
  return (
    <dl>
      {rows.map(([label, style, text], index) => (
        <>
          {rows[index - 1]?.[0] !== label && <dt class={style}>{label}</dt>}
          <dd class={label === "Fix" || label === "Cause" ? "key" : undefined}>
            {label === "Log" ? <samp>{text}</samp> : text}
          </dd>
        </>
      ))}
    </dl>
  );
}

export function VerdictMark({ verdict }: { verdict: Verdict }): JSX.Element {
  return (
    <span class={`mark ${verdict}`} role="img" aria-label={verdict} title={verdict}>
      {MARKS[verdict]}
    </span>
  );
}
