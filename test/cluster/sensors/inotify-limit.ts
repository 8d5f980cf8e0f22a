import { type Agent, run, stepwarden } from "../../harness/index.ts";

/** Runs an agent with one of inotify's limits at 0. Each user namespace has its own, so the host's stay as they are. */
export class InotifyLimit {
  constructor(private readonly name: "max_inotify_watches" | "max_inotify_instances") {}

  get program(): string[] {
    return ["unshare", "--user", "--map-root-user", "sh", "-c", `${this.set(0)} && exec "$@"`, "sh", ...stepwarden];
  }

  async raise(agent: Agent): Promise<void> {
    await run(["nsenter", "--user", `--target=${agent.pid}`, "sh", "-c", this.set(100)]);
  }

  private set(value: number): string {
    return `echo ${value} >/proc/sys/user/${this.name}`;
  }
}
