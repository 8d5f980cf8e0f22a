import { MINUTE } from "../../base/clock.ts";
import { messageOf, UserError } from "../../base/errors.ts";
import { readLines } from "../../base/lines.ts";
import type { AgentPod } from "../../cluster/agents/agent-pod.ts";
import type { Agents } from "../../cluster/agents/agents.ts";
import { parseAnswer, runInAgent } from "../../cluster/agents/run-in-agent.ts";
import type { TimelineEntry } from "../../node/journal/timeline/timeline-builder.ts";
import type { Selection } from "../../runs/selection.ts";
import { exitCodeFor, NO_ANSWER } from "../exit-codes.ts";
import { warn } from "../output.ts";
import { toArgs } from "./flags.ts";

/** The other nodes' lines are held back until each node has sent its first. */
const FIRST_LINE_MS = MINUTE;
const MOST_SKIPPED_CHECKS = 11;

export interface Question {
  selection: Selection;
  sinceMs: number;
  follow: boolean;
  stateDir: string;
}

type Line = Omit<TimelineEntry, "time"> & { time: string };

/** One node's part of a timeline. A failure is a warning and an exit code, so that it costs only this part. */
export class NodeTimeline {
  /** Of the latest attempt. It is 0 while that goes well. */
  exitCode = 0;
  private isConnected = false;
  private failures = 0;
  private skippedChecks = 0;
  private lines: AsyncGenerator<TimelineEntry | "caught up"> | undefined;
  /** The time of the last entry, and how many had that time. A new exec resumes behind them. */
  private last: { time: number; count: number };
  private readonly warned = new Set<string>();

  /** `isNamed` puts the node's name on its entries and warnings. */
  constructor(
    private readonly agents: Agents,
    private readonly node: string,
    private readonly question: Question,
    private readonly isNamed: boolean,
  ) {
    this.last = { time: question.sinceMs, count: 0 };
  }

  /** Whether any attempt has brought an entry. */
  get hasAnswered(): boolean {
    return this.last.count > 0;
  }

  /** Whether to ask it again at this check. A node that keeps failing is asked ever less often. */
  isDue(): boolean {
    return !this.isConnected && ++this.skippedChecks >= Math.min(this.failures, MOST_SKIPPED_CHECKS);
  }

  /** What its journal holds now. */
  async *past(agent: Promise<AgentPod>): AsyncGenerator<TimelineEntry> {
    this.isConnected = true;
    this.skippedChecks = 0;
    this.lines = this.read(agent);
    yield* this.next();
  }

  /** After `past`, with `follow`: what happens from then on, until the connection ends. */
  async *next(): AsyncGenerator<TimelineEntry> {
    for (;;) {
      const line = await this.lines?.next();
      if (!line || line.done || line.value === "caught up") return;
      yield line.value;
    }
  }

  private async *read(found: Promise<AgentPod>): AsyncGenerator<TimelineEntry | "caught up"> {
    try {
      const agent = await found;
      const resumed = { ...this.last };
      const { stdout, exitCode } = await runInAgent(this.agents, agent, this.args(), (line) => this.warn(line));
      this.exitCode = 0;
      const timer = setTimeout(
        () => stdout.destroy(new Error("its agent has sent nothing for a minute")),
        FIRST_LINE_MS,
      );
      stdout.once("close", () => clearTimeout(timer));
      for await (const text of readLines(stdout)) {
        clearTimeout(timer);
        if (text === "") {
          this.warned.clear();
          this.failures = 0;
          yield "caught up";
          continue;
        }
        const line = parseAnswer<Line>(text, agent, ({ time, label }) => Date.parse(time) >= 0 && !!label);
        const time = Date.parse(line.time);
        if (time === resumed.time && resumed.count-- > 0) continue;
        this.last = { time, count: time === this.last.time ? this.last.count + 1 : 1 };
        yield { ...line, time, node: this.isNamed ? this.node : undefined };
      }
      this.exitCode = await exitCode;
    } catch (error) {
      this.warn(messageOf(error));
      this.exitCode = error instanceof UserError ? exitCodeFor(error) : NO_ANSWER;
    } finally {
      this.isConnected = false;
      this.failures++;
    }
  }

  private args(): string[] {
    const { selection, follow, stateDir } = this.question;
    const { pod, workflow, namespace } = selection;
    const since = this.last.time > 0 ? new Date(this.last.time).toISOString() : undefined;
    const flags = { json: true, attached: true, "state-dir": stateDir, follow, since, workflow, namespace };
    return ["timeline", ...toArgs(flags), ...(pod === undefined ? [] : ["--", pod])];
  }

  /** A node that is tried again and again is complained of once. */
  private warn(text: string): void {
    if (!this.warned.has(text)) warn([this.isNamed ? `${this.node}: ${text}` : text]);
    this.warned.add(text);
  }
}
