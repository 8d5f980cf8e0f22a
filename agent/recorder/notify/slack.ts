import type { Digest, DigestGroup, Message, OutwardCause, RunNews } from "../../../proto/notify.ts";
import { clean, plural } from "../../base/text.ts";

/**
 * Slack takes 50 blocks, and 3,000 characters in each text. A whole message has been seen to be refused at 13,000, so a
 * digest's ten groups each get less.
 */
const LONGEST_TEXT = { run: 2500, group: 1000 };
const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
const VERBS = { failed: "failed", stuck: "is stuck", recovered: "succeeded, so its template works again" };

/** The body for an incoming webhook. Every block is plain text, in which Slack makes no link, mention or markup. */
export function toSlackBody(message: Message): object {
  const [headline, ...sections] =
    message.event === "test"
      ? ["This is a test message from stepwarden."]
      : message.event === "digest"
        ? describeDigest(message)
        : describeRun(message);
  const longest = message.event === "digest" ? LONGEST_TEXT.group : LONGEST_TEXT.run;
  const blocks = [headline, ...sections].map((text) => ({ type: "section", text: toPlainText(text, longest) }));
  // A notification shows this text, in which Slack does link whatever looks like a host's name.
  const isInert = !("name" in message) || /^[a-z0-9-]+$/.test(message.name);
  return {
    text: isInert ? headline : `A run in ${message.namespace} ${VERBS[message.event]}.`,
    blocks: [...blocks, { type: "context", elements: [toPlainText(`id ${message.id}`, longest)] }],
    ...{ mrkdwn: false, link_names: false, unfurl_links: false, unfurl_media: false },
  };
}

function describeRun({ event, kind, namespace, name, template, step, cause, isNew, command }: RunNews): Lines {
  const lines = [
    template !== name && `Template: ${template}`,
    step && `Step: ${step}`,
    ...describeCause(cause),
    isNew !== undefined && (isNew ? "This is new." : "This has happened before."),
  ];
  const details = lines.filter(Boolean).join("\n");
  return [`${kind} ${namespace}/${name} ${VERBS[event]}.`, ...(details ? [details] : []), command];
}

function describeDigest({ since, runs, groups }: Digest): Lines {
  const others = groups.reduce((left, group) => left - group.runs, runs);
  return [
    `${plural(runs, "more run")} since ${since.slice(0, 16).replace("T", " ")} UTC.`,
    ...groups.map(describeGroup),
    ...(others > 0 ? [`And ${others} with other causes, or in other namespaces.`] : []),
  ];
}

function describeGroup({ event, namespace, runs, examples, cause, command }: DigestGroup): string {
  const names = `${examples.map((name) => clean(name, 63)).join(", ")}${runs > examples.length ? " and others" : ""}`;
  return [`${runs} ${event} in ${namespace}`, command, ...describeCause(cause), `Runs: ${names}`].join("\n");
}

function describeCause(cause: OutwardCause | undefined): string[] {
  return cause ? [`Cause: ${cause.reason}: ${cause.summary}`, ...(cause.fix ? [`Fix: ${cause.fix}`] : [])] : [];
}

function toPlainText(text: string, longest: number): object {
  const escaped = text.replace(/[&<>]/g, (character) => ENTITIES[character] ?? "");
  const cut = `${escaped.slice(0, longest - 1).replace(/&\w*$/, "")}…`.toWellFormed();
  return { type: "plain_text", text: escaped.length > longest ? cut : escaped, emoji: false };
}

type Lines = [headline: string, ...sections: string[]];
