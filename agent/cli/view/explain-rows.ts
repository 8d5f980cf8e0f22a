import { plural } from "../../base/text.ts";
import { isCause } from "../../model/causes/cause.ts";
import { describeUsage } from "../../model/describe-usage.ts";
import type { Answer, FindingAnswer, StepAnswer } from "../../runs/answer.ts";
import { describeComparison } from "../../runs/compare/describe.ts";
import { describeLastLine, HELD_BACK, mayHideBar } from "./last-line.ts";
import { describeAge } from "./outcome.ts";
import type { Style } from "./terminal.ts";
import { ageOf, describeCause, VERDICT_STYLES } from "./verdict.ts";

const MOST_CAUSES = 5;
const MOST_STEPS_OF_A_CAUSE = 5;
const MOST_RUNNING_STEPS = 20;
const MOST_USAGES = 10;

/** What the terminal and the page both say of a run, as labelled rows. */
export type Row = [label: string, style: Style, text: string];

export function findingBlocks(answer: Answer, nowMs: number): Row[][] {
  const [lead = [], ...others] = causeBlocks(answer, nowMs);
  const plain = plainRows(answer, nowMs);
  return answer.cause ? [lead, ...others, plain] : [plain, ...others];
}

export function comparisonRows(answer: Answer, nowMs: number): Row[] {
  return describeComparison(answer, nowMs).map(({ label, isWarning, text }) => [
    label,
    isWarning ? "yellow" : "dim",
    text,
  ]);
}

export function asideBlocks(answer: Answer, nowMs: number): Row[][] {
  return [
    answer.notes.map((note): Row => ["Note", "yellow", describeCause(note)]),
    ...answer.nodes.map((node) => nodeRows(node, nowMs)),
    historyRows(answer, nowMs),
    answer.omittedSteps ? [["Note", "dim", `Its record leaves out ${plural(answer.omittedSteps, "step")}.`]] : [],
  ];
}

/** All that is known of one attempt. */
export function attemptRows(step: StepAnswer, nowMs: number): Row[] {
  if (step.cause) return causeRows("Cause", step.cause, [step], nowMs, VERDICT_STYLES[step.verdict]);
  return [
    ...stepRows([step], 1, nowMs),
    ...rowIf("Used", "dim", step.usage && describeUsage(step.usage)),
    ...findingRows(step),
    ...step.findings.flatMap(({ fix }) => rowIf("Fix", "green", fix)),
  ];
}

/** A wide fan-out often fails for one cause, so steps that share one are told together. */
function causeBlocks({ cause, steps, verdict }: Answer, nowMs: number): Row[][] {
  const lead = cause?.key;
  const keyOf = (step: StepAnswer): string | undefined => (step.excuse === "collateral" ? undefined : step.cause?.key);
  const groups = Map.groupBy(steps.filter(keyOf), keyOf);
  const cutShort = steps.filter(({ excuse, verdict }) => excuse === "collateral" && verdict === "failed");
  const own = groups.get(lead);
  groups.delete(lead);
  const others = [...groups.values()].map((group) => causeRows("Also", group[0]?.cause as FindingAnswer, group, nowMs));
  const hidden = others.splice(MOST_CAUSES - 1).length;
  const taken = own && cutShort.length > 0 ? [stepRows(cutShort, MOST_STEPS_OF_A_CAUSE, nowMs)] : [];
  return [
    cause ? causeRows("Cause", cause, own ?? cutShort, nowMs, VERDICT_STYLES[verdict]) : [],
    ...others,
    hidden > 0 ? [["Also", "yellow", `${plural(hidden, "further cause")}; --json has them all`]] : [],
    ...taken,
  ];
}

function causeRows(
  label: string,
  cause: FindingAnswer,
  steps: StepAnswer[],
  nowMs: number,
  style: Style = "yellow",
): Row[] {
  const [step] = steps;
  const { log, errorsAbove = [], logKept } = steps.find((each) => each.log) ?? {};
  const missed = log ? undefined : steps.find((each) => each.logMissed)?.logMissed;
  const fixes = new Set([cause.fix, ...(step?.findings ?? []).map(({ fix }) => fix)].flatMap((fix) => fix ?? []));
  return [
    [label, style === "red" ? style : "yellow", describeCause(cause)],
    ...stepRows(steps, MOST_STEPS_OF_A_CAUSE, nowMs),
    ...rowIf("Used", "dim", step?.usage && describeUsage(step.usage)),
    ...cause.details.map((detail): Row => ["Detail", "dim", detail]),
    ...errorsAbove.map((line): Row => ["Error", "red", line]),
    ...(log ?? []).map((line): Row => ["Log", "dim", line]),
    ...rowIf("Detail", "dim", log?.length === 0 && isCause(cause, "ContainerFailed") && "Its log is empty."),
    ...rowIf(
      "Detail",
      "dim",
      logKept && !!log?.length && "The agent kept this log. stepwarden logs prints more of it.",
    ),
    ...rowIf("Detail", "dim", missed && `Its log is gone; ${missed}.`),
    ...(step ? findingRows(step) : []),
    ...[...fixes].map((fix): Row => ["Fix", "green", fix]),
  ];
}

function findingRows({ cause, findings, healed, action }: StepAnswer): Row[] {
  return [
    ...findings.map((finding): Row => [cause ? "Also" : "Finding", "yellow", describeCause(finding)]),
    ...healed.map((finding): Row => ["Healed", "green", describeCause(finding)]),
    ...rowIf("Action", "yellow", action),
  ];
}

/** The steps that have no cause: those that run, and a count of those that are done. */
function plainRows({ steps, verdict }: Answer, nowMs: number): Row[] {
  const plain = steps.filter(({ cause }) => !cause);
  const remarked = plain.filter((step) => findingRows(step).length > 0).slice(0, MOST_CAUSES);
  const running = plain.filter((step) => step.verdict === "running" && !remarked.includes(step));
  const done = steps.filter((step) => step.verdict === "succeeded").length;
  // The pods of one step share a fix, which stands below the last of them.
  const isRepeated = (fix: string, { usage }: StepAnswer, index: number): boolean =>
    remarked
      .slice(index + 1)
      .some((later) => later.usage?.step === usage?.step && later.findings.some((each) => each.fix === fix));
  return [
    ...remarked.flatMap((step, index): Row[] => [
      ...stepRows([step], 1, nowMs),
      ...findingRows(step),
      ...step.findings.flatMap(({ fix }) => rowIf("Fix", "green", fix && !isRepeated(fix, step, index) && fix)),
    ]),
    ...stepRows(running, MOST_RUNNING_STEPS, nowMs),
    ...rowIf("Detail", "dim", plain.some((step) => mayHideBar(step, nowMs)) && HELD_BACK),
    ...rowIf("Done", "green", done > (verdict === "succeeded" ? 1 : 0) && plural(done, "step")),
    ...usageRows(plain),
  ];
}

function usageRows(steps: StepAnswer[]): Row[] {
  const lines = steps.flatMap(({ name, usage }) => {
    const used = usage && describeUsage(usage);
    return used ? `${name}: ${used}` : [];
  });
  const hidden = lines.splice(MOST_USAGES).length;
  if (hidden > 0) lines.push(`and ${hidden} more; stepwarden usage adds them up`);
  return lines.map((line): Row => ["Used", "dim", line]);
}

function stepRows(steps: StepAnswer[], most: number, nowMs: number): Row[] {
  const rows = steps.slice(0, most).flatMap((step): Row[] => {
    const last = describeLastLine(step, nowMs);
    return [["Step", "bold", describeStep(step, nowMs)], ...rowIf("Log", "dim", last)];
  });
  return steps.length > most ? [...rows, ["Step", "bold", `and ${steps.length - most} more`]] : rows;
}

function describeStep(step: StepAnswer, nowMs: number): string {
  const { name, attempt, verdict, excuse, progress, pod, reported } = step;
  const state = excuse === "collateral" ? "cut short" : verdict;
  const facts = [pod && pod.name !== name && `pod ${pod.name}`, pod?.node && `on ${pod.node}`]
    .filter(Boolean)
    .join(" ");
  const asides = [
    facts,
    pod?.state === "deleted" && "deleted",
    verdict === "stuck" && reported && `reported ${ageOf(reported, nowMs)} ago`,
  ].filter(Boolean);
  return [
    `${name}${attempt ? `, attempt ${attempt}` : ""}: ${state}${describeAge(step, nowMs)}`,
    progress && `, ${progress}`,
    excuse === "tolerated" && verdict === "failed" && ", and the run went on",
    asides.length > 0 && ` (${asides.join("; ")})`,
  ]
    .filter(Boolean)
    .join("");
}

function historyRows({ history }: Answer, nowMs: number): Row[] {
  const describe = ({ cause, findings, healed }: StepAnswer): string[] =>
    isCause(cause, "PodGone")
      ? [...findings.map(describeCause), ...healed.map((finding) => `${describeCause(finding)} This healed.`)]
      : [cause ?? [], findings].flat().map(describeCause);
  const groups = [
    ...Map.groupBy(
      history.filter((step) => describe(step).length > 0),
      ({ cause, findings, healed }) => [cause, ...findings, ...healed].map((finding) => finding?.key).join(),
    ).values(),
  ];
  const rows = groups.slice(-MOST_CAUSES).flatMap((group): Row[] => {
    const last = group.at(-1) as StepAnswer;
    return [
      ...describe(last).map((text): Row => ["Earlier", "dim", text]),
      ...stepRows(group.toReversed(), MOST_STEPS_OF_A_CAUSE, nowMs),
      ...rowIf("Action", "yellow", last.action),
    ];
  });
  return groups.length > MOST_CAUSES
    ? [["Earlier", "dim", `${plural(groups.length - MOST_CAUSES, "older cause")}; --json has them all`], ...rows]
    : rows;
}

function nodeRows({ name, time, reason, cause, fix }: Answer["nodes"][number], nowMs: number): Row[] {
  return [
    ["Node", "bold", `${name} (reported ${ageOf(time, nowMs)} ago)`],
    ["Cause", "red", describeCause({ reason, summary: cause })],
    ...rowIf("Fix", "green", fix),
  ];
}

function rowIf(label: string, style: Style, text: string | false | undefined): Row[] {
  return text ? [[label, style, text]] : [];
}
