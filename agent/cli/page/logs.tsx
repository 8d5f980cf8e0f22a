/** @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import type { Answer, StepAnswer } from "../../runs/answer.ts";
import { Section } from "./document.tsx";

const MOST_LOGS = 5;

/** A failed step's log has a section of its own. */
export function withoutLogs({ steps, ...answer }: Answer): Answer {
  return {
    ...answer,
    steps: steps.map((step) => (step.log?.length ? { ...step, log: undefined, errorsAbove: undefined } : step)),
  };
}

/** One log for each cause, with the run's own cause first. */
export function Logs({ answer: { steps, cause } }: { answer: Answer }): JSX.Element | null {
  const isLead = (step: StepAnswer): number => Number(step.cause?.key === cause?.key);
  const byCause = Map.groupBy(
    steps.filter(({ log }) => log?.length).sort((a, b) => isLead(b) - isLead(a)),
    (step) => step.cause?.key,
  );
  const shown = [...byCause.values()].flatMap(([first]) => first ?? []).slice(0, MOST_LOGS);
  if (shown.length === 0) return null;
  return (
    <Section title="Log">
      {shown.map(({ name, container, errorsAbove = [], log = [] }) => (
        <>
          <h3>
            {name}
            {container && <span class="dim">, container "{container}"</span>}
          </h3>
          <samp>
            {errorsAbove.map((line) => (
              <span>{line}</span>
            ))}
            {errorsAbove.length > 0 && <i class="dim">⋮ Those lines name an error. The log ends with these:</i>}
            {log.map((line) => (
              <span>{line}</span>
            ))}
          </samp>
        </>
      ))}
      <p class="dim">
        What looks like a credential is hidden, but that cannot be complete. Read it before you share it.
      </p>
    </Section>
  );
}
