import { NotFoundError, UserError } from "../base/errors.ts";
import { explain } from "../cluster/explain.ts";
import { selectTargets } from "../cluster/list-runs.ts";
import { MOST_LINES } from "../cluster/log-tail.ts";
import { loadConfig } from "../config/load.ts";
import { KINDS } from "../engines/catalog.ts";
import { withBuiltIn } from "../engines/index.ts";
import { TAIL_LINES } from "../model/log/excerpt.ts";
import { hasEnded } from "../model/run.ts";
import type { Answer } from "../runs/answer.ts";
import { LATEST, parseTargets, type Target } from "../runs/target.ts";
import { command } from "./command.ts";
import { NO_ANSWER, NOT_FOUND, TROUBLE } from "./exit-codes.ts";
import { CLUSTER_FLAGS, JSON_OUTPUT, SELECTOR, VERDICT_CONFIG } from "./flags.ts";
import { checkOneFormat, HTML_OUTPUT, savePage } from "./html.ts";
import { openCluster } from "./open-cluster.ts";
import { finishWithoutReader, print, warn } from "./output.ts";
import { parseTail } from "./tail.ts";
import { explainLines } from "./view/explain.ts";
import { Terminal, toJson } from "./view/terminal.ts";

const PAGE_TAIL_LINES = 50;
const ENGINE_NAMES = withBuiltIn([])
  .map(({ name }) => name)
  .join(", ");

export default command({
  args: ["[kind]", "[name | kind/name]..."],
  takesRuns: true,
  flags: {
    ...CLUSTER_FLAGS,
    selector: SELECTOR,
    config: VERDICT_CONFIG,
    wait: { help: "answer once the run has ended or is stuck" },
    watch: { short: "w", help: "answer at each change, until the run has ended" },
    tail: {
      value: "N",
      help: `how many of a log's last lines to show, up to ${MOST_LINES} (${TAIL_LINES}, or ${PAGE_TAIL_LINES} on a page)`,
    },
    time: { help: "draw where its time went, step by step and phase by phase" },
    "exit-code": { help: "exit 1 if the run is stuck or has failed, or some of its work was killed" },
    html: HTML_OUTPUT,
    json: JSON_OUTPUT,
  },
  notes: [
    `A name is that of a run, a schedule, a template or a pod. ${LATEST} is the run that was created last.`,
    `The kinds are ${KINDS.map(({ name }) => name.toLowerCase()).join(", ")}.`,
    `An engine may stand for the kind: ${ENGINE_NAMES}.`,
    "Exits 3 if nothing has that name, and 4 if the API server will not say.",
  ].join("\n"),
  async run(flags, args): Promise<number> {
    const config = await loadConfig(flags.config);
    const engines = withBuiltIn(config.engines);
    if (args.length === 0 && !flags.selector)
      throw new UserError(`explain needs a name, ${LATEST} or -l; see stepwarden explain --help`);
    if (flags.wait && flags.watch) throw new UserError("give --wait or --watch, not both");
    checkOneFormat(flags);
    if (flags.html && flags.watch) throw new UserError("--html writes one page; give --wait in place of --watch");
    const named = flags.selector ? [] : parseTargets(args, engines);
    const tailLines = flags.tail ? parseTail(flags.tail) : flags.html ? PAGE_TAIL_LINES : TAIL_LINES;
    const cluster = Object.assign(await openCluster(flags, engines), {
      tailLines,
      timesEveryStep: flags.time || flags.json || !!flags.html,
      redacts: !!flags.html,
      readsRunningLogs: !flags.wait,
    });
    const timeLines = flags.time ? (await import("./view/time.ts")).timeLines : undefined;
    const targets = flags.selector ? await selectTargets(cluster, args, flags.selector) : named;
    if (flags.html && targets.length > 1) throw new UserError(`--html takes one run, not ${targets.length}`);
    if (flags["exit-code"]) finishWithoutReader();
    const isList = flags.json && !flags.watch && (targets.length > 1 || !!flags.selector);
    const items: Answer[] = [];
    const show = (answer: Answer): void => {
      warn(answer.warnings.filter((warning) => !items.at(-1)?.warnings.includes(warning)));
      if (!flags.json)
        print([
          ...(items.length > 0 ? [""] : []),
          ...explainLines(answer, Terminal.of(), cluster.api.serverTime),
          ...(timeLines?.(answer, Terminal.of()) ?? []),
        ]);
      else if (!isList) print([toJson(answer, flags.watch ? undefined : 2)]);
      items.splice(isList ? items.length : 0, 1, answer);
    };
    const answerFor = async (target: Target): Promise<Answer> => {
      if (!flags.wait && !flags.watch) return explain(cluster, target, config);
      const { awaitChanges, followRun } = await import("../cluster/follow-run.ts");
      const answer = await followRun(cluster, target, config, flags.wait ? hasSettled : showingChanges(show));
      return flags.wait ? awaitChanges(cluster, answer, config) : answer;
    };
    const explainOne = async (target: Target): Promise<number> => {
      try {
        const answer = await answerFor(target);
        if (flags.html) {
          warn(answer.warnings);
          const { renderExplainPage } = await import("./page/explain-page.tsx");
          await savePage(flags.html, renderExplainPage(answer, cluster.api.serverTime));
        } else if (!flags.watch) show(answer);
        if (!flags["exit-code"]) return 0;
        return answer.trouble ? TROUBLE : answer.unknownRun ? NO_ANSWER : 0;
      } catch (error) {
        // As in kubectl, one name that is missing does not cost the others their answers.
        if (targets.length === 1 || !(error instanceof NotFoundError)) throw error;
        warn([error.message]);
        return NOT_FOUND;
      }
    };
    const codes =
      flags.wait || flags.watch
        ? await Promise.all(targets.map(explainOne))
        : await Array.fromAsync(targets, explainOne);
    if (isList) print([toJson({ items }, 2)]);
    return Math.max(...codes);
  },
});

function hasSettled({ verdict }: Answer): boolean {
  return verdict !== "running" && verdict !== "waiting";
}

/** Shows each answer that differs in more than its ages, and says whether the run has ended. */
function showingChanges(show: (answer: Answer) => void): (answer: Answer) => boolean {
  let shown = "";
  return (answer) => {
    const { verdict, cause, steps } = answer;
    const gist = JSON.stringify([
      verdict,
      cause?.key,
      steps.map((step) => [step.name, step.verdict, step.progress, step.cause?.key]),
    ]);
    if (gist !== shown) show(answer);
    shown = gist;
    return hasEnded(answer);
  };
}
