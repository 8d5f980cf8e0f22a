/** @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import type { Answer } from "../../runs/answer.ts";
import { asideBlocks, comparisonRows, findingBlocks, type Row } from "../view/explain-rows.ts";
import { describeOutcome, styleVerdict } from "../view/outcome.ts";
import { renderDocument, Section } from "./document.tsx";
import { Facts, VerdictMark } from "./facts.tsx";
import { Logs, withoutLogs } from "./logs.tsx";
import { Memory } from "./memory.tsx";
import { RecentRuns } from "./recent-runs.tsx";
import { Timeline } from "./timeline.tsx";

const FIRST_LABELS = ["Cause", "Fix"];
/** What the steps used has a section of its own. */
const LEFT_OUT = ["Used", "Done"];

export function renderExplainPage(answer: Answer, nowMs: number): string {
  const { kind, namespace, name, verdict, warnings } = answer;
  const brief = withoutLogs(answer);
  const [lead = [], ...others] = [...findingBlocks(brief, nowMs), ...asideBlocks(answer, nowMs)]
    .map((rows) => rows.filter(([label]) => !LEFT_OUT.includes(label)))
    .filter((rows) => rows.length > 0);
  const isFirst = ([label]: Row): boolean => FIRST_LABELS.includes(label);
  const body = (
    <>
      <header class={`outcome-${styleVerdict(answer)}`}>
        <p class="dim">
          {kind} in namespace {namespace}
        </p>
        <h1>{name}</h1>
        <p class="outcome">
          <VerdictMark verdict={verdict} /> <strong>{verdict}</strong>
          {describeOutcome(answer, nowMs)}
        </p>
        <Facts rows={[...lead.filter(isFirst), ...lead.filter((row) => !isFirst(row))]} />
        {others.map((rows) => (
          <Facts rows={rows} />
        ))}
        <Facts rows={warnings.map((warning): Row => ["Warning", "yellow", warning])} />
      </header>
      <Timeline answer={brief} nowMs={nowMs} />
      <Memory answer={answer} />
      <Comparison answer={answer} nowMs={nowMs} />
      <RecentRuns answer={answer} />
      <Logs answer={answer} />
    </>
  );
  return renderDocument({ title: `${name}: ${verdict}`, body, nowMs });
}

function Comparison({ answer, nowMs }: { answer: Answer; nowMs: number }): JSX.Element | null {
  const rows = comparisonRows(answer, nowMs);
  if (rows.length === 0) return null;
  return (
    <Section title={answer.changes ? "What changed" : "Beside the usual run"}>
      <Facts rows={rows} />
    </Section>
  );
}
