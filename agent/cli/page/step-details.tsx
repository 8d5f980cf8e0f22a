/** @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import { formatSeconds } from "../../base/units.ts";
import type { StepAnswer } from "../../runs/answer.ts";
import { addOwnSeconds } from "../../runs/timing/chart.ts";
import { attemptRows, type Row } from "../view/explain-rows.ts";
import { Facts, VerdictMark } from "./facts.tsx";
import { describeSpan } from "./phases.tsx";

interface Props {
  attempts: StepAnswer[];
  isFanOut: boolean;
  nowMs: number;
}

/** Each attempt at a step, or each step of a fan-out: those that did not succeed first, and then the slowest. */
export function StepDetails({ attempts, isFanOut, nowMs }: Props): JSX.Element {
  const details = (step: StepAnswer): JSX.Element => <Facts rows={listRows(step, nowMs)} />;
  if (!isFanOut) return <>{attempts.map(details)}</>;
  const isWell = ({ verdict }: StepAnswer): number => Number(verdict === "succeeded");
  const members = attempts.map((step) => ({ step, seconds: addOwnSeconds(step.spans ?? []) }));
  return (
    <div class="members">
      {members
        .sort((a, b) => isWell(a.step) - isWell(b.step) || b.seconds - a.seconds)
        .map(({ step, seconds }) => (
          <details>
            <summary>
              <VerdictMark verdict={step.verdict} /> {step.name}
              {step.attempt ? `, attempt ${step.attempt}` : ""}
              {step.spans ? `, ${formatSeconds(seconds)}` : ""}
            </summary>
            {details(step)}
          </details>
        ))}
    </div>
  );
}

function listRows(step: StepAnswer, nowMs: number): Row[] {
  const rows = attemptRows(step, nowMs);
  return step.spans?.length ? [...rows, ["Time", "dim", step.spans.map(describeSpan).join(", ")]] : rows;
}
