import { expect, test } from "bun:test";
import { OomLines } from "../../../../agent/node/sources/kernel/oom-lines.ts";
import { invoked, killed, RSS_BYTES, SIZES, summary } from "./lines.ts";

const cgroup = "/kubepods/pod1/victim";
const limit = "/kubepods/pod1";
const python = { victim: "python", rssBytes: RSS_BYTES };
const oldSummary = `Task in ${cgroup} killed as a result of limit of ${limit}`;
const oldChoice = "Memory cgroup out of memory: Kill process 41 (sh) score 1987 or sacrifice child";

function killsIn(...lines: string[]) {
  const reader = new OomLines();
  return lines.flatMap((line) => reader.read(line) ?? []);
}

test.each([
  ["since 5.4", [invoked("other"), summary(cgroup, limit), killed()]],
  ["5.1, with no UID", [summary(cgroup, limit), `Memory cgroup out of memory: Killed process 41 (python) ${SIZES}`]],
  ["5.0, with a child sacrificed", [summary(cgroup, limit, "sh"), oldChoice, `Killed process 42 (python) ${SIZES}`]],
  ["4.x", [invoked(), "python cpuset=x mems_allowed=0", oldSummary, oldChoice, `Killed process 42 (python) ${SIZES}`]],
  ["RHEL 7", [oldSummary, oldChoice, `Killed process 41 (python), UID 0, ${SIZES}`]],
  ["CONSTRAINT_NONE with a limit", [summary(cgroup, limit).replace("_MEMCG", "_NONE"), killed()]],
  ["other lines between", [summary(cgroup, limit), "cni0: port 1(veth0) entered disabled state", killed()]],
])("%s", (_name, lines) => {
  expect(killsIn(...lines)).toEqual([{ ...python, cgroup, limit }]);
});

test("3.x gives no shared memory", () => {
  const line = "Killed process 41 (python) total-vm:900kB, anon-rss:30kB, file-rss:2kB";
  expect(killsIn(oldSummary, line)).toEqual([{ victim: "python", rssBytes: 32768, cgroup, limit }]);
});

test.each(["Out of memory", "Out of memory (oom_kill_allocating_task)"])("a node-wide kill has no limit: %s", (why) => {
  expect(killsIn(summary(cgroup, undefined), killed("python", 41, why))).toEqual([{ ...python, cgroup }]);
});

test("lines that are no new kill", () => {
  const kills = killsIn(
    summary(cgroup, limit),
    "oom_reaper: reaped process 41 (python), now anon-rss:0kB, file-rss:0kB, shmem-rss:0kB",
    "Out of memory and no killable processes...",
    "oom_kill_process: 70 callbacks suppressed",
    `[talos] Sending SIGKILL to cgroup {"cgroup": "${cgroup}"}`,
    `audit: comm="${killed()}"`,
    oldChoice,
  );
  expect(kills).toEqual([]);
});

test("a summary serves one kill: the rest of a group, or of a storm, is given no cgroup", () => {
  const group = `Tasks in ${cgroup} are going to be killed due to memory.oom.group set`;
  const kills = killsIn(summary(cgroup, limit), killed(), group, killed(), killed("python", 43));
  expect(kills.map((kill) => kill.cgroup)).toEqual([cgroup, undefined, undefined]);
});

test("a summary whose victim got away is not lent to the next kill", () => {
  expect(killsIn(summary(cgroup, limit), killed("python", 77))).toEqual([python]);
  expect(killsIn(oldSummary, invoked(), `Killed process 77 (python) ${SIZES}`)).toEqual([python]);
});

test.each([
  "Web Content",
  "a,b) (c",
  "runc:[2:INIT]",
  ",task_memcg=/x",
  ",pid=9,uid=9",
  ",global_oom,",
  ") total-vm:1kB",
])("a process named %p misleads nothing", (victim) => {
  const kills = killsIn(invoked(victim), summary(cgroup, limit, victim), killed(victim));
  expect(kills).toEqual([{ victim, rssBytes: RSS_BYTES, cgroup, limit }]);
});

test("a name is unescaped, and loses its control characters", () => {
  expect(killsIn(killed(String.raw`caf\xc3\xa9\x0a\x1b[2J`))[0].victim).toBe("café [2J");
});
