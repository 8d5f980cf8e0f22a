/** @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import { formatSeconds } from "../../base/units.ts";
import type { Answer } from "../../runs/answer.ts";
import { formatMinute } from "../../runs/report/format.ts";
import { percent, Section } from "./document.tsx";
import { VerdictMark } from "./facts.tsx";

export function RecentRuns({ answer }: { answer: Answer }): JSX.Element | null {
  const { recentRuns = [], timing } = answer;
  const own = recentRuns.findLast(({ name }) => name === (answer.latestRun ?? answer).name);
  if (recentRuns.every((run) => run === own)) return null;
  const longest = Math.max(timing?.usualSeconds ?? 0, ...recentRuns.map(({ seconds }) => seconds));
  const usual = timing?.usualSeconds && percent(timing.usualSeconds, longest);
  return (
    <Section title="Recent runs">
      <p class="dim">The latest comes first, with its end in UTC.{usual && " The line marks the usual duration."}</p>
      {recentRuns.toReversed().map((run) => (
        <div class={run === own ? "row run own" : "row run"}>
          <span class="name">
            <VerdictMark verdict={run.verdict} /> {run === own ? "this run" : run.name}{" "}
            <span class="dim">{formatMinute(run.finishedAt).slice(5)}</span>
          </span>
          <svg class="bar" aria-hidden="true">
            <rect class={run.verdict} y="7" width={percent(run.seconds, longest)} height="10" />
            {usual && <line class="limit" x1={usual} x2={usual} y2="100%" />}
          </svg>
          <span class="figure">{formatSeconds(run.seconds)}</span>
        </div>
      ))}
    </Section>
  );
}
