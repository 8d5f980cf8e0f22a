import type { SizeToSet } from "../../../proto/findings.ts";
import type { OutwardCause, RunEvent, RunNews } from "../../../proto/notify.ts";
import { hashText } from "../../base/label-value.ts";
import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { isCause } from "../../model/causes/cause.ts";
import type { Finding } from "../../model/finding.ts";
import type { RunId } from "../../model/kinds.ts";
import { guessTemplate } from "../../model/step-key.ts";
import { toOutwardCause } from "../../runs/outward.ts";
import type { PublicNames } from "../../runs/public-names.ts";
import type { FinishedRun } from "../store/history-store.ts";
import type { StuckRun } from "../stuck-watcher.ts";

/** Something that has happened to a run. Only `news` and `general` leave the cluster. Its other texts are short hashes. */
export interface Notice {
  news: RunNews;
  /** The cause without its names and sizes, by which runs are alike: 500 images of one registry that is down are one problem. */
  general?: OutwardCause;
  /** The size that its own fix calls for. */
  size?: SizeToSet;
  /** Of this event of this attempt. */
  id: string;
  run: string;
  template: string;
  /** Runs that share one of these have one cause. The first is that of its own template and step. */
  causes: string[];
  startedMs: number;
  /** When it ended, or got stuck. */
  atMs: number;
}

interface Subject extends Pick<Notice, "startedMs" | "atMs"> {
  id: RunId;
  key: string;
  template: string;
  step?: string;
  cause?: Finding;
  names?: PublicNames;
}

export function toShortHash(...parts: unknown[]): string {
  return hashText(JSON.stringify(parts)).slice(0, 10);
}

/** A clean success may be a recovery. A run that someone stopped or deleted is no news, whatever had gone wrong in it. */
export function noticeEnding(
  id: RunId,
  key: string,
  { record, answer, finding, names }: FinishedRun,
): Notice | undefined {
  const { template, step, startedAt, finishedAt } = record.spec;
  const subject = { id, key, template, startedMs: msOf(startedAt) ?? 0, atMs: msOf(finishedAt) ?? 0 };
  if (answer.verdict === "succeeded") return answer.trouble ? undefined : toNotice("recovered", subject);
  if (answer.cause?.class === "cancelled" || answer.notes.some((note) => isCause(note, "Stopped"))) return undefined;
  const cause = finding?.reason === answer.cause?.reason ? finding : answer.cause;
  return toNotice("failed", { ...subject, step, cause, names });
}

export function noticeStuck({ id, key, template, judgement, names, sinceMs }: StuckRun): Notice {
  const { cause, steps, evidence } = judgement;
  const step = steps.find((each) => each.cause === cause)?.step.name;
  const startedMs = evidence.run.startedMs ?? evidence.createdMs ?? 0;
  return toNotice("stuck", { id, key, template, step, cause, names, startedMs, atMs: sinceMs });
}

function toNotice(
  event: RunEvent,
  { id, key, template, step: whole, cause: finding, names, ...times }: Subject,
): Notice {
  const { kind, namespace, name } = id;
  const cause = finding && toOutwardCause(finding, names);
  const general = finding && toOutwardCause({ ...finding, limitBytes: undefined });
  // What follows a parenthesis is a loop's item, and no part of the name in the definition.
  const step = whole && clean(whole.replace(/\(.*/s, ""), 120);
  // Runs that are made one by one, as `load-1` and `load-2`, are each their own template.
  const family = guessTemplate(template).replace(/\d+/g, "");
  const own = toShortHash(
    event,
    namespace,
    family,
    kind.hasNamedSteps || kind.isDeclared ? step : "",
    general?.summary,
  );
  // The same exit code or the same kill in two templates are two problems. The same missing image is one.
  const shared = { definition: namespace, infrastructure: "" }[finding?.class as string];
  return {
    news: {
      ...{ event, namespace, kind: kind.name, name: clean(name), template: clean(template), step, cause },
      command: toCommand(id),
    },
    general,
    size: finding?.size,
    id: toShortHash(event, key, times.startedMs, event === "stuck" && cause?.reason),
    run: toShortHash(key),
    template: toShortHash(namespace, template),
    causes: shared === undefined ? [own] : [own, toShortHash(event, shared, finding?.key)],
    ...times,
  };
}

/** A declared engine's run can have any name. Shells differ on quotes and backslashes inside quotes. */
function toCommand({ kind, namespace, name }: RunId): string {
  const target = `${kind.name.toLowerCase()}/${name}`;
  if (clean(name) !== name || /['\\]/.test(name)) return `stepwarden runs -n ${namespace}`;
  return `stepwarden explain ${/^[\w./:+-]+$/.test(target) ? target : `'${target}'`} -n ${namespace}`;
}
