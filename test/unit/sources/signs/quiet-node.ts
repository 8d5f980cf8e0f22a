import { onTestFinished } from "bun:test";
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { SECOND } from "../../../../agent/base/clock.ts";
import { currentLogPath } from "../../../../agent/node/sources/logs/paths.ts";
import { Prober } from "../../../../agent/node/sources/prober.ts";
import { signs } from "../../../../agent/node/sources/signs/index.ts";
import { parseConfig } from "../../../harness/parse-config.ts";
import "../../../../agent/node/sources/signs/signs-reader.ts";
import { Rig } from "../../rules/rig.ts";
import { pod, running } from "../../rules/snapshots.ts";

export const UID = "11111111-2222-3333-4444-555555555555";
export const ID = "a".repeat(16);
export const at = (role, name = "main") => running(name, role, { id: ID });

const TCP_FIELDS = ["ActiveOpens", "AttemptFails", "CurrEstab", "InSegs", "RetransSegs"];

/** The real probe and rules on virtual time, with a folder for the logs and one laid out as `/proc` is. */
export async function quietNode(parts, { hasProc = false, activity = "idle", config = {} } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "signs-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const write = (path, text, how = writeFileSync) => {
    mkdirSync(dirname(path), { recursive: true });
    how(path, text);
  };
  const step = pod(UID, ...parts);
  const logPath = currentLogPath(
    dir,
    step,
    step.containers.find(({ id }) => id === ID),
  );
  write(logPath, "");
  const rig = new Rig(config);
  const { clock } = rig;
  const context = { config: await parseConfig(config), podLogsDir: dir, sinks: { clock } };
  const observed = [];
  let prober: Prober;
  const review = () => prober.review(rig.evaluator.node.pods.get(UID));
  const start = () => {
    prober?.stop();
    const [probe] = signs.start({ ...context, procDir: hasProc ? join(dir, "proc") : undefined });
    const observe = (fact) => {
      observed.push(fact);
      rig.observe(fact);
      review();
    };
    prober = new Prober(probe, clock, observe, (error) => Promise.reject(error));
  };
  const pace = { pace: { [ID]: activity ? { activity } : {} } };
  start();
  rig.see(step, pace);

  const node = {
    rig,
    observed,
    procDir: join(dir, "proc"),
    log(...lines) {
      const time = new Date(clock.wall()).toISOString().replace("Z", "123456Z");
      write(logPath, lines.map((line) => `${time} stdout F ${line}\n`).join(""), appendFileSync);
    },
    process(pid, name, { state = "S", parent = 1, switches = 0, id = ID } = {}) {
      const path = `/../../kubepods/besteffort/pod${UID}/${id.repeat(4)}`;
      write(`${node.procDir}/${pid}/cgroup`, `4:memory:${path}\n0::/\n`);
      const fields = { Name: name, State: `${state} (so)`, PPid: parent, Uid: "0\t0\t0\t0" };
      const all = { ...fields, voluntary_ctxt_switches: switches, nonvoluntary_ctxt_switches: 0 };
      const lines = Object.entries(all).map(([key, value]) => `${key}:\t${value}\n`);
      write(`${node.procDir}/${pid}/task/${pid}/status`, lines.join(""));
    },
    /** Each socket is `LOCAL REMOTE STATE`, as the kernel prints them. */
    network(pid, { bytes = 0, sockets = [], ...tcp } = {}) {
      const net = `${node.procDir}/${pid}/net`;
      write(
        `${net}/snmp`,
        `Tcp: ${TCP_FIELDS.join(" ")}\nTcp: ${TCP_FIELDS.map((name) => tcp[name] ?? 0).join(" ")}\n`,
      );
      write(`${net}/dev`, `Inter-| Receive\n face |bytes\n  eth0: ${bytes} 1 0 0 0 0 0 0 0 1 0 0 0 0 0 0\n`);
      const rows = sockets.map((socket) => `   0: ${socket} 00000000:00000000 00:00000000 00000000     0  0 1\n`);
      write(`${net}/tcp`, `  sl  local_address\n${rows.join("")}`);
    },
    locks: (text) => write(`${node.procDir}/locks`, text),
    /** Calls `each` every 20 s, with a count. */
    async run(ms, each = (_count) => {}) {
      for (const until = clock.now() + ms; clock.now() < until; ) {
        each(clock.now() / (20 * SECOND));
        review();
        await clock.advanceAsync(20 * SECOND);
      }
      return rig.findings(UID)[0];
    },
    async restart() {
      rig.restart();
      start();
      await node.run(20 * SECOND);
      rig.tell(UID, pace);
    },
  };
  return node;
}
