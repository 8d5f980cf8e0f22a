import { describe, expect, setDefaultTimeout, test } from "bun:test";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { systemClock } from "../../../agent/base/clock.ts";
import { exitCodeFor } from "../../../agent/cli/exit-codes.ts";
import { Agents } from "../../../agent/cluster/agents/agents.ts";
import { exec } from "../../../agent/cluster/agents/exec.ts";
import { findAccess } from "../../../agent/kube/access.ts";
import { Api } from "../../../agent/kube/api.ts";
import { eventually } from "../../harness/wait.ts";
import { cli, onTerminal, spawnCli } from "../journal/cli.ts";
import { scratchFolders } from "../journal/recorder.ts";
import { agentPod, exit, mockCluster, send } from "./mock-cluster.ts";

const withExitCode = (error) => Promise.reject({ exitCode: exitCodeFor(error), message: error.message });

setDefaultTimeout(30_000);
const folder = scratchFolders();
const apiOf = async ({ kubeconfig }) => new Api(await findAccess({ kubeconfig }), systemClock);
const oneAgent = (serve) =>
  mockCluster(folder(), { objects: { pods: [agentPod("a")] }, execs: { "stepwarden-a": serve } });
const TARGET = { namespace: "stepwarden", pod: "stepwarden-a", container: "agent" };

test.each(["status", "doctor", "bundle"])(
  "%s does not answer for this machine when a cluster is named",
  async (name) => {
    expect(await cli([name, "--context", "prod"], { cwd: folder() })).toMatchObject({
      code: 2,
      stderr: "stepwarden: --context needs --node NAME\n",
    });
  },
);

describe.skipIf(!Bun.which("openssl"))("finding the agent", () => {
  const crashing = { state: { waiting: { reason: "CrashLoopBackOff" } } };
  const foreign = {
    ...agentPod("a", { namespace: "other" }),
    spec: { nodeName: "a", containers: [{ name: "agent" }] },
  };
  const [usual, inOps] = [agentPod("a"), agentPod("a", { namespace: "ops" })];
  const canary = agentPod("a", { release: "canary" });

  test.each([
    ["beside another product's", [foreign, agentPod("b"), inOps], {}, undefined, "^ops/stepwarden-a$"],
    ["during an update", [agentPod("a", crashing), usual], {}, undefined, "^stepwarden/stepwarden-a$"],
    ["two namespaces", [usual, inOps], {}, undefined, '^2 .*"ops/stepwarden".*--agent-namespace'],
    ["two namespaces, chosen", [usual, inOps], { "agent-namespace": "ops" }, undefined, "^ops/"],
    ["two releases", [usual, canary], {}, undefined, "^2 .*--agent-release"],
    ["two releases, chosen", [usual, canary], { "agent-release": "canary" }, undefined, "^stepwarden/canary-a$"],
    ["none", [agentPod("b")], {}, undefined, "^4 .*is the chart installed"],
    ["one that is down", [agentPod("a", crashing)], {}, undefined, "^4 .*CrashLoopBackOff"],
    ["rights in the usual namespace", [usual], {}, ["stepwarden"], "^stepwarden/stepwarden-a$"],
    ["rights where it is not", [inOps], {}, ["stepwarden", "ops"], '^4 .*in namespace "stepwarden".*--agent-namespace'],
    ["rights in the user's own namespace alone", [usual], {}, ["default"], "^4 .*403 pods is forbidden"],
    ["no rights", [usual], {}, [], "^4 .*403 pods is forbidden; give --agent-namespace"],
  ])("%s", async (_, pods, flags, namespaces, expected) => {
    using cluster = await mockCluster(folder(), {
      objects: { pods, nodes: [{ metadata: { name: "a" } }] },
      namespaces,
    });
    const outcome = await new Agents(await apiOf(cluster), flags).on("a").then(
      ({ namespace, pod }) => `${namespace}/${pod}`,
      (error) => `${exitCodeFor(error)} ${error.message}`,
    );
    expect(outcome).toMatch(new RegExp(expected));
  });

  test("of many nodes, each has its own outcome", async () => {
    using cluster = await mockCluster(folder(), { objects: { pods: [usual, canary, agentPod("b"), agentPod("c")] } });
    const found = new Agents(await apiOf(cluster), {}).onEach(["a", "b", "c", "gone"]);
    expect(await Promise.allSettled(found.map((one) => one.catch(withExitCode)))).toMatchObject([
      { reason: { exitCode: 2 } },
      { value: { pod: "stepwarden-b" } },
      { value: { pod: "stepwarden-c" } },
      { reason: { exitCode: 3, message: 'the cluster has no node "gone"' } },
    ]);
  });

  test("a node's name cannot add to the selector", async () => {
    expect(await cli(["status", "--node", "a,metadata.name=b"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("is not a node's name"),
    });
  });
});

describe.skipIf(!Bun.which("openssl"))("exec", () => {
  test.each([
    ["is cut off", (socket) => socket.terminate(), "cut off"],
    ["is killed", (socket) => exit(socket, 137), "killed (exit code 137)"],
    ["cannot be upgraded", undefined, "may not pass WebSockets"],
  ])("one that %s is an error", async (_, serve, text) => {
    using cluster = await oneAgent(serve);
    const { exitCode } = await exec(await apiOf(cluster), TARGET, ["x"]);
    expect(await exitCode.catch(withExitCode).catch((error) => error)).toMatchObject({
      exitCode: 4,
      message: expect.stringContaining(text),
    });
  });

  test("the connection closes when its output is no longer wanted", async () => {
    const closed = Promise.withResolvers();
    using cluster = await oneAgent((socket) => {
      socket.data.onClose = () => closed.resolve("closed");
      send(socket, 1, "up");
    });
    for await (const _ of (await exec(await apiOf(cluster), TARGET, ["x"])).stdout) break;
    expect(await closed.promise).toBe("closed");
  });

  test("a server of another authority, or of another name, is told nothing", async () => {
    let calls = 0;
    using cluster = await oneAgent((socket) => exit(socket, calls++));
    using other = await oneAgent();
    const { access } = await apiOf(cluster);
    const { headers, tls } = await access.credentials();
    const run = async (changes) => {
      const api = new Api(
        { ...access, credentials: async () => ({ headers, tls: { ...tls, ...changes } }) },
        systemClock,
      );
      return (await exec(api, TARGET, ["x"])).exitCode.catch(({ message }) => message);
    };
    expect(await run((await (await apiOf(other)).access.credentials()).tls)).toMatch(/certificate|signature/i);
    expect(await run({ serverName: "elsewhere" })).toMatch(/ALTNAME|altnames/);
    expect(calls).toBe(0);
    expect(await run({ serverName: "kubernetes.default.svc" })).toBe(0);
  });

  /** A relay to the mock server. With `isProxy` it first answers a CONNECT. */
  async function relay(cluster, isProxy) {
    const clients = [];
    const server = createServer(async (client) => {
      clients.push(client.on("error", () => {}));
      if (isProxy) await once(client, "data").then(() => client.write("HTTP/1.1 200 OK\r\n\r\n"));
      client.pipe(connect(cluster.port, "127.0.0.1").on("error", () => {})).pipe(client);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const stop = () => {
      for (const client of clients) client.destroy();
      server.close();
    };
    return { address: `127.0.0.1:${server.address().port}`, clients, [Symbol.dispose]: stop };
  }

  test("a quiet command is waited for, and a dead connection is not", async () => {
    using cluster = await oneAgent((socket) => send(socket, 1, "up"));
    using link = await relay(cluster, false);
    const api = new Api({ ...(await apiOf(cluster)).access, server: `https://${link.address}` }, systemClock);
    const { stdout, exitCode } = await exec(api, TARGET, ["x"], 500);
    await once(stdout, "data");
    expect(await Promise.race([exitCode, Bun.sleep(2500)])).toBeUndefined();
    link.clients[0].unpipe().pause();
    expect(await exitCode.catch(({ message }) => message)).toContain("cut off");
  });

  test.each([
    ["HTTPS_PROXY", "", true],
    ["HTTPS_PROXY", "127.0.0.1", false],
    ["proxy-url", "", true],
    ["proxy-url", "127.0.0.1", true],
  ])("with %s, and NO_PROXY=%s, it takes the proxy: %p", async (how, NO_PROXY, isTaken) => {
    using cluster = await oneAgent((socket) => {
      send(socket, 1, '{"checks":[]}');
      exit(socket, 0);
    });
    using proxy = await relay(cluster, true);
    const config = JSON.parse(readFileSync(cluster.kubeconfig, "utf8"));
    const [{ cluster: entry }] = config.clusters;
    const env = { ...cluster.env, NO_PROXY };
    (how === "proxy-url" ? entry : env)[how] = `http://${proxy.address}`;
    // At this address, a request that is not meant for a proxy fails.
    if (isTaken) entry.server = `https://${proxy.address}`;
    writeFileSync(cluster.kubeconfig, JSON.stringify(config));
    expect(await cli(["doctor", "--node", "a"], { env })).toMatchObject({ code: 0, stderr: "" });
    expect(proxy.clients.length > 0).toBe(isTaken);
  });
});

describe.skipIf(!Bun.which("openssl"))("the answer", () => {
  test("has this terminal's width and colour, and none of the pod's escapes", async () => {
    const degraded = [`\x1b[2J${"word ".repeat(30)}`];
    using cluster = await oneAgent((socket) => {
      send(socket, 1, JSON.stringify({ version: 1, node: "a", watching: true, degraded, steps: [] }));
      exit(socket, 0);
    });
    const args = ["status", "--node", "a"];
    const coloured = await onTerminal(args, 50, cluster.env);
    expect(coloured).toContain("\x1b[33m! ");
    expect(coloured).not.toContain("\x1b[2J");
    const plain = await onTerminal(args, 50, { ...cluster.env, NO_COLOR: "1" });
    expect(plain).not.toContain("\x1b");
    expect(Math.max(...plain.split("\n").map((line) => line.length))).toBeWithin(40, 51);
    expect((await cli([...args, "--exit-code"], cluster)).code).toBe(1);
  });

  test("that is no status is refused", async () => {
    using cluster = await oneAgent((socket) => {
      send(socket, 1, "null");
      exit(socket, 0);
    });
    expect(await cli(["status", "--node", "a"], cluster)).toMatchObject({ code: 4, stdout: "" });
  });

  test.each(["cut off", "interrupted"])("a bundle that is %s leaves no file", async (how) => {
    const cwd = folder();
    const sockets = [];
    using cluster = await oneAgent((socket) => {
      sockets.push(socket);
      send(socket, 1, "half");
    });
    const child = spawnCli(["bundle", "--node", "a", "-o", "b.tar.gz"], { env: cluster.env, cwd });
    await eventually(() => readFileSync(join(cwd, "b.tar.gz"), "utf8") === "half");
    if (how === "cut off") sockets[0].terminate();
    else child.kill("SIGINT");
    expect(await child.exited).toBe(how === "cut off" ? 4 : 130);
    expect(readdirSync(cwd)).toEqual([]);
  });
});
