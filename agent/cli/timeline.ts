import { existsSync, statSync } from "node:fs";
import type { JournalRecord } from "../../proto/journal.ts";
import { NotFoundError, UserError } from "../base/errors.ts";
import { suggest } from "../base/suggest.ts";
import { POD } from "../model/kinds.ts";
import { type Recording, readRecording } from "../node/journal/read.ts";
import { findJournal } from "../node/journal/sources.ts";
import { TimelineBuilder, type TimelineEntry } from "../node/journal/timeline/timeline-builder.ts";
import { type PodName, type Selection, selector } from "../runs/selection.ts";
import { parseReference } from "../runs/target.ts";
import { command } from "./command.ts";
import { STATE_DIR } from "./flags.ts";
import { drained, inBatches, print, warn } from "./output.ts";
import { lookupFlagIn, NODE_FLAGS, runHere } from "./remote/flags.ts";
import { parseSince } from "./since.ts";
import { Terminal } from "./view/terminal.ts";
import { entryJson, TimelineView } from "./view/timeline.ts";

const BATCH = 500;

export default command({
  args: ["[pod | kind]", "[name]"],
  takesRuns: true,
  flags: {
    workflow: { value: "NAME", help: "only the pods of this workflow, pipeline run, task run or job" },
    namespace: { short: "n", value: "NAME", help: "only the pods in this namespace" },
    since: { value: "WHEN", help: "only from 90m ago, say, or from 2030-01-31T08:00Z" },
    follow: { short: "f", help: "go on printing as things happen" },
    "state-dir": { value: "DIR", help: `the state folder, or a bundle (${STATE_DIR.default})` },
    json: { help: "print one JSON object a line" },
    ...NODE_FLAGS,
  },
  notes:
    "A pod is given as NAME, NAMESPACE/NAME, pod/NAME or a UID.\n" +
    "Away from a node, it finds the nodes of the run or pod, and asks their agents.\n" +
    "Exits 3 if no journal knows such a pod, and 4 if no agent can be asked.",
  async run(flags, args): Promise<number> {
    const pod = args.length > 0 ? args.join("/") : undefined;
    if (args[0] && /\.(gz|tgz|tar|swj)$|^[./]/.test(args[0])) {
      throw new UserError(`"${args[0]}" is no pod's name; a bundle or a journal goes after --state-dir`);
    }
    const path = flags["state-dir"] ?? STATE_DIR.default;
    const since = flags.since === undefined ? -Infinity : parseSince(flags.since, Date.now());
    const selection = { pod, workflow: flags.workflow, namespace: flags.namespace };
    const wanted = selector(selection);
    const timeline = new TimelineBuilder(wanted);
    const view = new TimelineView(Terminal.of());
    const showEntries = (entries: TimelineEntry[]): void =>
      print(entries.flatMap((entry) => (flags.json ? entryJson(entry) : view.lines(entry))));
    if (flags.node || (!flags["state-dir"] && (lookupFlagIn(flags) || !existsSync(path)))) {
      const question = { selection, sinceMs: since, follow: flags.follow, stateDir: path };
      return (await import("./remote/timeline.ts")).printFromAgents(flags, question, showEntries);
    }
    runHere(flags);
    const show = (records: JournalRecord[]): void =>
      showEntries(records.flatMap((record) => timeline.entriesFor(record)).filter(({ time }) => time >= since));
    const recording = await readRecording(path);
    warn(recording.warnings);
    if (flags.follow && !statSync(path).isDirectory()) {
      throw new UserError(`--follow needs a state folder, and ${path} is a file`);
    }
    const following = flags.follow ? await import("../node/journal/follow.ts") : undefined;
    const tail = following && new following.JournalFollower(findJournal(path), recording.ends);
    for (const records of inBatches(recording, BATCH)) {
      show(records);
      tail?.remember(records);
      await drained();
    }
    // An empty line tells the other side of --node that the past is complete, and can be merged.
    if (tail && flags.attached) print([""]);
    if (tail) return following.follow(tail, show);
    if (wanted && !timeline.hasMetWanted) throw new NotFoundError(describeMiss(selection, timeline.pods, recording));
    return 0;
  },
});

function describeMiss({ pod, workflow, namespace }: Selection, pods: PodName[], [first]: Recording): string {
  const what = [pod && `"${pod}"`, workflow && `of "${workflow}"`, namespace && `in namespace "${namespace}"`];
  const from = new Date(first?.time ?? 0).toISOString();
  const given = pod ?? workflow ?? "";
  const guess = given && guessOf(given, pod === undefined, pods);
  const hint = guess && guess !== given ? `did you mean ${guess}?` : "it may have run on another node";
  return `this node's journal, which begins at ${from}, has no pod ${what.filter(Boolean).join(" ")}; ${hint}`;
}

/** The nearest name that the journal does know, in a form that selects it. */
function guessOf(given: string, isOwner: boolean, pods: PodName[]): string | undefined {
  const { name, kind } = parseReference(given);
  const owners = [...new Set(pods.flatMap(({ owner, parent }) => [owner, parent].flatMap((run) => run?.name ?? [])))];
  const ofOwner = isOwner || (kind ?? POD) !== POD || owners.includes(name);
  const guess = suggest(name, ofOwner ? owners : pods.flatMap((pod) => pod.name ?? []));
  return guess && ofOwner && !isOwner ? `--workflow ${guess}` : guess;
}
