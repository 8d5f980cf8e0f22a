import { expect } from "bun:test";
import { join } from "node:path";
import * as fc from "fast-check";
import { type Agent, type ApiProxy, consistently, eventually, ref } from "../../harness/index.ts";
import type { Fault } from "./ordeal.ts";
import { SHORTAGES } from "./shortages.ts";

const isAlive = async (agent: Agent) => (await agent.fetch("/healthz")).ok;
const hasFound = (agent: Agent) =>
  agent.waitForLog(({ msg, reason }) => msg === "found" && reason === "InitContainerOOMKilled");
const seeded = (most: number, count: number) => fc.sample(fc.noBias(fc.nat(most)), { seed: 6, numRuns: count });
const EVERY_RIGHT = ["pods", "pods/status", "pods/eviction", "events", "nodes", "workflowtaskresults"];

/** The server checks a watch's token and rights only when it is opened. */
async function loseWatch(agent: Agent, proxy: ApiProxy, result: string): Promise<void> {
  proxy.endWatches();
  await eventually(() => agent.metric("api_requests_total", { verb: "watch", result }));
  expect(await isAlive(agent)).toBe(true);
}

/** Those that touch one agent alone. */
export const LOCAL_FAULTS: Fault[] = [
  ...SHORTAGES,
  {
    name: "a connection that goes silent without closing",
    proxied: true,
    async run({ agent, proxy, provoke }) {
      const mended = Promise.withResolvers<void>();
      proxy.silenceWatches();
      proxy.hook = () => mended.promise;
      await provoke();
      await agent.waitForLog(({ detail }) => detail?.includes("gone silent"));
      expect(await isAlive(agent)).toBe(true);
      mended.resolve();
    },
  },
  {
    name: "a watch that has expired",
    proxied: true,
    async run({ agent, proxy, provoke, long }) {
      proxy.hook = ({ url }) => url.searchParams.has("watch") && proxy.expired();
      proxy.endWatches();
      await provoke();
      const expired = () => agent.logs("degraded").some(({ detail }) => detail.includes("410"));
      await eventually(expired);
      await Bun.sleep(long ? 120_000 : 0);
      proxy.hook = () => {};
    },
  },
  {
    name: "storms of 429 and 500",
    proxied: true,
    async run({ agent, proxy, provoke, long }) {
      const throttled = () => Response.json({ message: "busy" }, { status: 429, headers: { "retry-after": "1" } });
      const broken = () => Response.json({ message: "etcd is unwell" }, { status: 500 });
      const answers = (await seeded(4, 1000)).map((draw) => [throttled, broken, throttled, broken][draw]);
      const before = proxy.calls.length;
      const startedAt = performance.now();
      proxy.hook = () => answers[proxy.calls.length % answers.length]?.();
      await provoke();
      await hasFound(agent);
      proxy.endWatches();
      await Bun.sleep(long ? 180_000 : 8000);
      const perSecond = (proxy.calls.length - before) / ((performance.now() - startedAt) / 1000);
      expect(perSecond).toBeLessThan(5);
      for (const result of ["throttled", "server-error"]) {
        expect(await agent.metric("api_requests_total", { result })).toBeGreaterThan(0);
      }
      proxy.hook = () => {};
    },
  },
  {
    name: "a token that is revoked before the next one comes",
    proxied: true,
    async run({ t, agent, proxy, provoke, long }) {
      await t.api.delete(ref("ServiceAccount", agent.name));
      await t.api.create(ref("ServiceAccount", agent.name));
      const old = t.api.as(await Bun.file(agent.account.tokenFile).text());
      await eventually(async () => (await old.fetch("/api")).status === 401);
      await provoke();
      await hasFound(agent);
      await loseWatch(agent, proxy, "unauthorized");
      await Bun.sleep(long ? 120_000 : 0);
      await agent.account.renewToken();
    },
  },
  {
    name: "RBAC that is revoked and restored",
    proxied: true,
    async run({ agent, proxy, provoke, long }) {
      await agent.account.deny(EVERY_RIGHT);
      await provoke();
      await agent.waitForLog(({ outcome }) => outcome === "forbidden");
      await loseWatch(agent, proxy, "forbidden");
      await Bun.sleep(long ? 120_000 : 0);
      await agent.account.deny([]);
    },
  },
  {
    name: "kill -9 at random moments",
    async run({ agent, provoke, long }) {
      await provoke();
      // The last value of a step that ends is safe once a running agent has journalled it.
      await hasFound(agent);
      for (const pauseMs of await seeded(long ? 7000 : 2500, long ? 30 : 4)) {
        await Bun.sleep(pauseMs);
        await agent.restart({ ready: false });
      }
    },
  },
  {
    name: "kill -9 between reporting and acting, and between acting and hearing of it",
    proxied: true,
    async run({ t, agent, proxy, provoke }) {
      const killedAt = async (passes: boolean) => {
        const reached = Promise.withResolvers<void>();
        proxy.hook = async ({ url, body }) => {
          if (!url.pathname.endsWith("/eviction")) return undefined;
          await agent.kill();
          if (passes)
            await t.api.as(await Bun.file(agent.account.tokenFile).text()).request("POST", url.pathname, body);
          reached.resolve();
          return new Response(null, { status: 504 });
        };
        await reached.promise;
        proxy.hook = () => {};
      };
      await Promise.all([killedAt(false), provoke()]);
      await Promise.all([killedAt(true), agent.start({ ready: false })]);
      await agent.start();
    },
  },
  {
    name: "a wall clock that is stepped by days, forwards and back",
    agent: { program: [process.execPath, join(import.meta.dir, "stepped-clock.ts")] },
    async run({ agent, provoke }) {
      await agent.signal("SIGUSR2");
      await provoke();
      const found = await hasFound(agent);
      await agent.signal("SIGUSR2");
      const ended = await agent.waitForLog(({ outcome }) => outcome === "done");
      expect(Date.parse(found.time) - Date.now()).toBeGreaterThan(86_400_000);
      expect(Date.parse(ended.time) - Date.now()).toBeLessThan(-86_400_000);
    },
  },
];

/** Those that need a cluster to themselves. */
export const CLUSTER_FAULTS: Fault[] = [
  {
    name: "an API server that stops",
    async run({ t, agent, provoke, long }) {
      t.defer(() => t.cluster.start("apiserver"));
      await t.cluster.stop("apiserver");
      await provoke();
      await eventually(async () => (await agent.fetch("/readyz")).status === 503);
      await consistently(() => isAlive(agent), long ? 120_000 : 5000);
      await t.cluster.start("apiserver");
    },
  },
  {
    name: "restarts of the kubelet and of containerd",
    async run({ t, provoke, long }) {
      t.defer(() => t.cluster.start("containerd").then(() => t.cluster.start("kubelet")));
      await t.cluster.stop("containerd");
      await Bun.sleep(long ? 90_000 : 2000);
      await t.cluster.start("containerd");
      await t.cluster.stop("kubelet");
      await provoke();
      await Bun.sleep(long ? 90_000 : 4000);
      await t.cluster.start("kubelet");
    },
  },
  {
    name: "a CRD that is installed after it has started",
    before: (t) => t.cluster.removeCrd("WorkflowTaskResult"),
    async run({ t, agent, provoke }) {
      t.defer(() => t.cluster.installCrd("WorkflowTaskResult"));
      await provoke();
      await eventually(() => agent.metric("fallback_namespaces", { kind: "finding" }));
      await t.cluster.installCrd("WorkflowTaskResult");
    },
  },
];
