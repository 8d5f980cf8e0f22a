/** @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import type { ContainerUsage } from "../../../proto/usage.ts";
import { plural } from "../../base/text.ts";
import { describeMemory } from "../../model/describe-usage.ts";
import type { Answer } from "../../runs/answer.ts";
import { percent, Section } from "./document.tsx";

const MOST_ROWS = 100;
/** Leaves room for a mark at the highest figure. */
const AXIS_MARGIN = 1.04;

interface Measured {
  step: string;
  container: ContainerUsage;
}

/** One row for each container of a step. Of a fan-out or of several attempts, it shows the one that needed most. */
export function Memory({ answer: { steps, history } }: { answer: Answer }): JSX.Element | null {
  const measured = [...history, ...steps]
    .sort((a, b) => (a.started ?? "").localeCompare(b.started ?? ""))
    .flatMap(({ name, fanOut, title, usage }) =>
      (usage?.containers ?? [])
        .filter(isShown)
        .map((container): Measured => ({ step: fanOut ?? title ?? name, container })),
    );
  const groups = [...Map.groupBy(measured, ({ step, container }) => JSON.stringify([step, container.name])).values()];
  if (groups.length === 0) return null;
  const rank = (group: Measured[]): number => Math.max(...group.map(({ container }) => findTightness(container)));
  const shown = new Set(groups.toSorted((a, b) => rank(b) - rank(a)).slice(0, MOST_ROWS));
  const containersOfStep = Map.groupBy(groups, ([first]) => first?.step);
  const widest = [...shown].flat().reduce((most, { container }) => Math.max(most, findHighest(container)), 0);
  return (
    <Section title="Memory">
      <ul class="legend">
        {Object.entries(LEGEND).map(([label, mark]) => (
          <li>
            <svg aria-hidden="true">{mark}</svg>
            {label}
          </li>
        ))}
      </ul>
      {groups
        .filter((group) => shown.has(group))
        .map((group) => (
          <MemoryRow
            group={group}
            widest={widest}
            namesContainer={containersOfStep.get(group[0]?.step)?.length !== 1}
          />
        ))}
      {groups.length > MOST_ROWS && (
        <p class="dim">{plural(groups.length - MOST_ROWS, "container")} with more room to spare are left out.</p>
      )}
    </Section>
  );
}

/** An engine's own containers matter only when they run out. */
function isShown({ role, peakBytes, oomKilled, raisedToBytes }: ContainerUsage): boolean {
  return !!oomKilled || !!raisedToBytes || (peakBytes !== undefined && role !== "helper" && role !== "init");
}

/** A kill comes before a raise, and that before any share of a limit. */
function findTightness({ oomKilled, raisedToBytes, peakBytes = 0, limits }: ContainerUsage): number {
  return (oomKilled ? 4 : 0) + (raisedToBytes ? 2 : 0) + Math.min(1, peakBytes / (limits.memoryBytes ?? Infinity));
}

function findHighest({ peakBytes = 0, requests, limits, raisedToBytes = 0 }: ContainerUsage): number {
  return Math.max(peakBytes, requests.memoryBytes ?? 0, limits.memoryBytes ?? 0, raisedToBytes);
}

interface RowProps {
  group: Measured[];
  /** The highest figure of any row. */
  widest: number;
  namesContainer: boolean;
}

function MemoryRow({ group, widest, namesContainer }: RowProps): JSX.Element {
  const { step, container } = group.reduce((most, each) =>
    (findTightness(each.container) - findTightness(most.container) ||
      (each.container.peakBytes ?? 0) - (most.container.peakBytes ?? 0)) > 0
      ? each
      : most,
  );
  const { peakBytes = 0, raisedToBytes, oomKilled, hitLimitBytes } = container;
  const [request, limit] = [container.requests.memoryBytes, container.limits.memoryBytes];
  // A container with no limit must not look nearly full, so it has no track, and is drawn on the scale of the others.
  const whole = AXIS_MARGIN * (limit ? findHighest(container) : widest);
  const at = (bytes: number): string => percent(bytes, whole);
  const count = (has: (each: ContainerUsage) => unknown): number => group.filter((each) => has(each.container)).length;
  const [kills, raises] = [count((each) => each.oomKilled), count((each) => each.raisedToBytes)];
  const others = [kills > 0 && `${kills} OOM-killed`, raises > 0 && `${raises} raised`].filter(Boolean).join(", ");
  return (
    <div class="row memory">
      <span class="name">
        {step}
        {namesContainer && <span class="dim"> {container.name}</span>}
      </span>
      <svg class="bar" aria-hidden="true">
        {!!limit && <rect class="track" y="7" width="100%" height="10" />}
        <rect class={oomKilled ? "peak killed" : "peak"} y="7" width={at(peakBytes)} height="10" />
        {!!limit && <LineMark kind="limit" x={at(limit)} />}
        {!!request && <RequestMark x={at(request)} />}
        {raisedToBytes && <LineMark kind="raise" x={at(raisedToBytes)} />}
        {oomKilled && <KillMark x={at(Math.min(whole, hitLimitBytes ?? peakBytes))} />}
      </svg>
      <span class="caption">
        {describeMemory(container)}
        {!limit && ", with no limit"}
        {oomKilled && <strong class="red">, and was OOM-killed</strong>}
        {group.length > 1 && `. This is the highest of ${group.length} pods${others && ` (${others})`}.`}
      </span>
    </div>
  );
}

type At = { x: string };

function LineMark({ kind, x }: At & { kind: "limit" | "raise" }): JSX.Element {
  return <line class={kind} x1={x} x2={x} y1="2" y2="22" />;
}

function RequestMark({ x }: At): JSX.Element {
  return (
    <svg x={x} aria-hidden="true">
      <path class="request" d="M-5 0H5L0 8Z" />
    </svg>
  );
}

function KillMark({ x }: At): JSX.Element {
  return (
    <svg x={x} aria-hidden="true">
      <circle class="kill" cy="12" r="7" />
      <path class="cross" d="M-3 9L3 15M3 9L-3 15" />
    </svg>
  );
}

const LEGEND: Record<string, JSX.Element> = {
  peak: <rect class="peak" y="7" width="100%" height="10" />,
  request: (
    <svg y="8" aria-hidden="true">
      <RequestMark x="50%" />
    </svg>
  ),
  limit: <LineMark kind="limit" x="50%" />,
  "raised limit": <LineMark kind="raise" x="50%" />,
  "OOM kill": <KillMark x="50%" />,
};
