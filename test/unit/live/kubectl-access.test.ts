import { afterAll, describe, expect, test } from "bun:test";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { PODS } from "../../../agent/base/resources.ts";
import { findAccess } from "../../../agent/kube/access.ts";
import { Api } from "../../../agent/kube/api.ts";
import { cli, onTerminal, spawnCli } from "../journal/cli.ts";
import { serveApi } from "../mock-api.ts";
import { VirtualClock } from "../virtual-clock.ts";

const dir = mkdtempSync(join(tmpdir(), "access-"));
const hasOpenssl = !!Bun.which("openssl");
const api =
  hasOpenssl &&
  (await serveApi(dir, ({ headers }) =>
    headers.get("authorization") === "Bearer good" ? Response.json({ items: [] }) : Response.json({}, { status: 401 }),
  ));
const servers = [];
afterAll(() => {
  for (const server of servers) server.close();
  if (api) api.stop();
  rmSync(dir, { recursive: true });
});

/** A kubeconfig in a folder of its own. */
function kubeconfig(cluster, user = { token: "good" }) {
  const config = JSON.parse(readFileSync(api.kubeconfig, "utf8"));
  Object.assign(config.clusters[0].cluster, cluster);
  config.users[0].user = user;
  const path = join(mkdtempSync(join(dir, "kube-")), "config");
  writeFileSync(path, JSON.stringify(config));
  return path;
}
const sweep = (path, env) => cli(["sweep", "--kubeconfig", path], { env });
const list = (client) => client.send({ verb: "list", resource: PODS });

/** A proxy that leads to the mock server whatever it is asked for. `talk` reads the request and answers it. */
async function proxy(talk) {
  const requests = [];
  const server = createServer(async (client) => {
    client.on("error", () => {});
    requests.push(await talk(client, async () => (await once(client, "data"))[0]));
    client.pipe(connect(api.port, "127.0.0.1").on("error", () => {})).pipe(client);
  });
  servers.push(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { address: `127.0.0.1:${server.address().port}`, requests };
}

const PROXIES = {
  async http(client, next) {
    const request = String(await next());
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    return { login: atob(/Basic (\S+)/.exec(request)[1]), host: /^CONNECT ([^:]+)/.exec(request)[1] };
  },
  async socks5(client, next) {
    await next();
    client.write(Buffer.from([5, 2]));
    const login = await next();
    client.write(Buffer.from([1, 0]));
    const request = await next();
    client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    const user = login.subarray(2, 2 + login[1]);
    return { login: `${user}:${login.subarray(3 + user.length)}`, host: String(request.subarray(5, -2)) };
  },
};

describe.skipIf(!hasOpenssl).each(Object.keys(PROXIES))("a proxy-url of %s", (scheme) => {
  const through = async (more) => {
    const { address, requests } = await proxy(PROXIES[scheme]);
    const cluster = { server: `https://localhost:${api.port}`, "proxy-url": `${scheme}://me:p%40ss@${address}` };
    return { path: kubeconfig({ ...cluster, ...more }), requests };
  };

  test("is used, with its password, whatever NO_PROXY says", async () => {
    const { path, requests } = await through();
    expect(await sweep(path, { NO_PROXY: "*" })).toMatchObject({ code: 0, stderr: "" });
    expect(requests).toEqual([{ login: "me:p@ss", host: "localhost" }]);
  });

  test("is used with several impersonated groups too", async () => {
    const { path, requests } = await through();
    const access = await findAccess({ kubeconfig: path, as: "ann", "as-group": ["dev", "ops"] });
    expect(await list(new Api(access, new VirtualClock()))).toMatchObject({ ok: true });
    expect(requests).toEqual([{ login: "me:p@ss", host: "localhost" }]);
  });

  const stranger = join(dir, "stranger.crt");
  writeFileSync(stranger, rootCertificates[0]);
  test.each([{ "certificate-authority": stranger }, { "tls-server-name": "other.invalid" }])(
    "still verifies the server, with %j",
    async (more) => {
      const { path, requests } = await through(more);
      for (const identity of [{}, { as: "ann", "as-group": ["dev", "ops"] }]) {
        const reply = await list(new Api(await findAccess({ kubeconfig: path, ...identity }), new VirtualClock()));
        expect(reply).toMatchObject({ status: 0, causes: [expect.stringMatching(/CERT|SIGNATURE|ALTNAME/)] });
      }
      expect(requests).toHaveLength(2);
    },
  );
});

describe.skipIf(!hasOpenssl)("a kubeconfig", () => {
  test("with a proxy of another kind is refused, and its password is not shown", async () => {
    const { code, stderr } = await sweep(kubeconfig({ "proxy-url": "ftp://me:hunter2@127.0.0.1:1" }));
    expect([code, stderr]).toEqual([2, expect.stringMatching(/proxy-url.*socks5/)]);
    expect(stderr).not.toContain("hunter2");
  });
});

describe.skipIf(!hasOpenssl)("an exec plugin", () => {
  const apiVersion = "client.authentication.k8s.io/v1";
  const answer = (token, more = "") => `printf '{"status":{"token":"%s"${more}}}' "${token}"`;
  function plugin(script, exec = {}, cluster = {}) {
    const path = kubeconfig(cluster, { exec: { apiVersion, command: "./bin/login", ...exec } });
    const bin = join(path, "../bin");
    mkdirSync(bin);
    const noteRun = 'runs="$(dirname "$0")/runs"; echo "$KUBERNETES_EXEC_INFO" >>"$runs"';
    writeFileSync(join(bin, "login"), `#!/bin/sh\n${noteRun}\n${script}\n`, { mode: 0o755 });
    const runs = () =>
      readFileSync(join(bin, "runs"), "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    return { path, bin, runs };
  }

  test("is found beside its kubeconfig, or by a bare name on PATH, and gets its arguments and variables", async () => {
    const exec = { args: ["go"], env: [{ name: "REST", value: "od" }] };
    expect((await sweep(plugin(answer("$1$REST"), exec).path)).code).toBe(0);
    const { path, bin } = plugin(answer("good"), { command: "login" });
    expect((await sweep(path, { PATH: `${bin}:${process.env.PATH}` })).code).toBe(0);
  });

  test("is told of the cluster only if it asks", async () => {
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "a" } }];
    const [plain, asking] = [false, true].map((asks) =>
      plugin(answer("good"), { provideClusterInfo: asks }, { extensions }),
    );
    await Promise.all([sweep(plain.path), sweep(asking.path)]);
    expect(plain.runs()).toEqual([{ kind: "ExecCredential", apiVersion, spec: { interactive: false } }]);
    expect(asking.runs()[0].spec.cluster).toEqual({
      server: `https://127.0.0.1:${api.port}`,
      "certificate-authority-data": readFileSync(join(dir, "pki/ca.crt"), "base64"),
      config: { audience: "a" },
    });
  });

  test("has its standard error shown", async () => {
    const { path } = plugin(`echo "Open this page" >&2; ${answer("good")}`);
    expect(await sweep(path)).toMatchObject({ code: 0, stderr: "Open this page\n" });
  });

  test("prompts on a terminal, and reads the answer", async () => {
    const { path, runs } = plugin(`printf "Code: " >&2; read code; ${answer("$code")}`);
    const terminal = { data: (self, data) => void (Buffer.from(data).includes("Code:") && self.write("good\n")) };
    expect(await spawnCli(["sweep", "--kubeconfig", path], { terminal, timeout: 30_000 }).exited).toBe(0);
    expect(runs()[0].spec.interactive).toBe(true);
  });

  test("gets no terminal with interactiveMode: Never", async () => {
    const { path, runs } = plugin(answer("good"), { interactiveMode: "Never" });
    await onTerminal(["sweep", "--kubeconfig", path], 80);
    expect(runs()[0].spec.interactive).toBe(false);
  });

  test("may take longer than a request may", async () => {
    const clock = new VirtualClock();
    const reply = list(new Api(await findAccess({ kubeconfig: plugin(answer("good")).path }), clock));
    clock.advance(600_000);
    expect(await reply).toMatchObject({ ok: true });
  });

  test("runs once for calls that are made together, and once more when its token is refused", async () => {
    const { path, runs } = plugin(`[ $(wc -l <"$runs") = 1 ] && token=old || token=good; ${answer("$token")}`);
    const client = new Api(await findAccess({ kubeconfig: path }), new VirtualClock());
    const replies = await Promise.all([client, client, client].map(list));
    expect([replies.map(({ status }) => status), runs().length]).toEqual([[200, 200, 200], 2]);
  });

  test.each([
    ["2001-01-01T00:00:00Z", 2],
    ["2999-01-01T00:00:00Z", 1],
  ])("whose token expires at %s runs %d times for two readings", async (time, count) => {
    const { path, runs } = plugin(answer("good", `,"expirationTimestamp":"${time}"`));
    const access = await findAccess({ kubeconfig: path });
    await access.credentials();
    await access.credentials();
    expect(runs()).toHaveLength(count);
  });

  test.each([
    ["exit 3", {}, "exited with code 3"],
    ["echo hunter2", {}, "printed no ExecCredential"],
    ["", { command: "./absent", installHint: "Install it with apt." }, "cannot be run (ENOENT); Install it with apt."],
    ["", { command: undefined }, "has no command"],
  ])("that fails is named: %j %j", async (script, exec, cause) => {
    const access = await findAccess({ kubeconfig: plugin(script, exec).path });
    const { message } = await access.credentials().catch((error) => error);
    expect(message).toContain(cause);
    expect(message).not.toContain("hunter2");
  });

  test("that needs a terminal is not run without one", async () => {
    const { stderr } = await sweep(plugin(answer("good"), { interactiveMode: "Always" }).path);
    expect(stderr).toContain("needs a terminal");
  });
});
