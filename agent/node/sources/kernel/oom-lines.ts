import { clean } from "../../../base/text.ts";

// The process chooses its own name, so a pattern starts at the line's start and takes figures only from after the name.
const SUMMARY =
  /^oom-kill:constraint=.*?,(?:global_oom|oom_memcg=(\/.*?)),task_memcg=(\/.*?),task=.*,pid=(\d+),uid=\d+$/;
const OLD_SUMMARY = /^Task in (\/.*?) killed as a result of limit of (\/.*)$/;
const OLD_CHOICE = /^(?:Memory cgroup out|Out) of memory[^:]*: Kill process (\d+) \(.*\) score \d+ or sacrifice child$/;
const KILLED =
  /^(?:(?:Memory cgroup out|Out) of memory[^:]*: )?Killed process (\d+) \((.*)\),? (?:UID \d+, )?total-vm:\d+kB, anon-rss:(\d+)kB, file-rss:(\d+)kB(?:, shmem-rss:(\d+)kB)?/;
const INVOKED = " invoked oom-killer: ";

export interface LoggedKill {
  victim: string;
  rssBytes: number;
  /** The victim's cgroup. Absent if the kernel did not say. */
  cgroup?: string;
  /** The cgroup whose limit was reached. Absent if the whole node ran short. */
  limit?: string;
}

/** Joins the lines in which the kernel tells of one OOM kill, in the forms from before and after Linux 5.0. */
export class OomLines {
  private summary: { cgroup?: string; limit?: string; pid?: string } | undefined;

  read(line: string): LoggedKill | undefined {
    const killed = KILLED.exec(line);
    if (killed) return this.finish(killed);
    const [, limit, cgroup, pid] = SUMMARY.exec(line) ?? [];
    const [, oldCgroup, oldLimit] = OLD_SUMMARY.exec(line) ?? [];
    const [, chosenPid] = OLD_CHOICE.exec(line) ?? [];
    if (cgroup) this.summary = { cgroup, limit, pid };
    else if (oldCgroup) this.summary = { cgroup: oldCgroup, limit: oldLimit };
    // An old kernel may kill a child of the process that it chose.
    else if (chosenPid && this.summary?.pid === chosenPid) this.summary.pid = undefined;
    else if (line.includes(INVOKED)) this.reset();
    return undefined;
  }

  reset(): void {
    this.summary = undefined;
  }

  /** A summary serves one kill. The members of a killed group look just like kills whose summary was left out. */
  private finish([, pid, name = "", ...sizesKb]: RegExpExecArray): LoggedKill {
    const { cgroup, limit, pid: summaryPid = pid } = this.summary ?? {};
    this.reset();
    const rssBytes = sizesKb.reduce((sum, sizeKb) => sum + Number(sizeKb ?? 0) * 1024, 0);
    return { victim: clean(unescaped(name), 64), rssBytes, ...(cgroup && summaryPid === pid && { cgroup, limit }) };
  }
}

/** /dev/kmsg writes a backslash, and each byte that is not printable ASCII, as `\xNN`. */
function unescaped(text: string): string {
  const bytes = text.replace(/\\x([0-9a-f]{2})/g, (_all, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return Buffer.from(bytes, "latin1").toString("utf8");
}
