import { expect } from "bun:test";
import { Explainer } from "../../harness/explainer.ts";
import { clusterTest, container, eventually, ref } from "../../harness/index.ts";
import { Release } from "./release.ts";

const SILENT_SERVER = "mkfifo /tmp/in; nc -l -p 5432 <>/tmp/in & sleep 1";
const AWAIT_DB = "until nc 127.0.0.1 5432 </dev/null; do echo $(date) database is not up yet; sleep 2; done";

const IDLE = {
  socket: [{ script: `${SILENT_SERVER}; echo querying; nc 127.0.0.1 5432 <>/tmp/in` }, "connected to 127.0.0.1:5432."],
  fifo: [{ script: "mkfifo /tmp/in; /bin/cat /tmp/in; true" }, '"cat" is blocked without waking'],
  stopped: [{ script: "kill -STOP $(/bin/sleep 9000 >/dev/null & echo $!); /bin/sleep 9000" }, "stopped by a signal"],
  init: [{ init: [container("await-db", AWAIT_DB)] }, 'init container "await-db" has used little'],
  shipper: [
    { script: "true", sidecars: [container("log-shipper", "exec /bin/sleep 9000")] },
    'although "main" has ended. It waits for a "sleep"',
  ],
};
const HEALTHY = {
  poller: { script: "for i in $(seq 999); do echo $i rows loaded; sleep 3; done" },
  trickle: {
    script:
      "mkfifo /tmp/in; nc -l -p 80 >/dev/null <>/tmp/in & sleep 1; while sleep 1; do echo row; done | nc 127.0.0.1 80",
  },
};

clusterTest(
  "with mountProc, a user with view learns what idle steps wait for, and none of them is stuck",
  async (t) => {
    const release = new Release(t);
    const rules = { StepIdle: { after: "10s" }, SidecarOutlivesStep: { action: "end", after: "1s" } };
    await release.apply({ mountProc: true, config: { rules } });
    const subjects = [{ kind: "User", name: "owner" }];
    await t.api.create({ ...ref("RoleBinding", "view"), roleRef: { kind: "ClusterRole", name: "view" }, subjects });
    for (const [name, options] of Object.entries(HEALTHY))
      await t.waitForPhase(await t.podOf(await t.job({ name, ...options })), "Running");
    const pods = {};
    for (const [name, [options]] of Object.entries(IDLE)) pods[name] = await t.podOf(await t.job({ name, ...options }));
    for (const [name, [, words]] of Object.entries(IDLE))
      await eventually(async () => expect((await t.report(pods[name]))?.message).toContain(words) ?? true, {
        what: name,
      });

    const owner = (...args) => new Explainer(t.node, t.namespace).run(...args, "--as=owner");
    const { code, stdout } = await owner("stuck", "--exit-code", "--json");
    const { runs, idle } = JSON.parse(stdout);
    // It is 4 where Workflows are installed, which `view` may not read.
    expect(code).toBeOneOf([0, 4]);
    expect(runs).toEqual([]);
    expect(idle.map(({ name }) => name).sort()).toEqual(Object.keys(IDLE).sort());
    expect(idle.find(({ name }) => name === "socket").lastLine.text).toBe("querying");
    expect((await owner("explain", "job/init")).stdout).toMatch(/^Job \S+ running.*(not up yet|refused) \(\d+s ago\)/s);
    const { checks } = JSON.parse(await release.exec("doctor", "--json"));
    expect(checks.find(({ name }) => name === "proc").status).toBe("ok");
  },
);
