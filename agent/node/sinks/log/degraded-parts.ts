import type { Log } from "../../../base/log.ts";

/** The parts of the agent that do not work at present, and why. Each change is logged once. */
export class DegradedParts {
  private readonly standing = new Map<string, string>();

  constructor(private readonly log: Log) {}

  get parts(): string[] {
    return [...this.standing.keys()];
  }

  get sentences(): string[] {
    return [...this.standing.values()];
  }

  set(part: string, problem: string | undefined): void {
    if (problem !== undefined) {
      this.standing.set(part, problem);
      this.log.writeState(part, "warn", { part, detail: problem }, "degraded");
    } else if (this.standing.delete(part)) {
      this.log.writeState(part, "info", { part }, "recovered");
    }
  }
}
