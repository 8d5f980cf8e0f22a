import { expect, test } from "bun:test";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { MAIN } from "../journal/cli.ts";
import { HOOK } from "./scene.ts";

/** Gives the command a service account, in a mount namespace of its own. */
const AS_POD = `mount -t tmpfs none /var/run && account=/var/run/secrets/kubernetes.io/serviceaccount && mkdir -p $account &&
  echo ci > $account/namespace && echo t > $account/token && echo "$CA" > $account/ca.crt && exec "$@"`;

test.each([
  ["stuck", undefined, "proxy"],
  ["recorder", undefined, "proxy"],
  ["recorder", [HOOK], "api"],
])(
  "in a pod with HTTPS_PROXY, %s with the routes %j connects to the %s",
  async (command, notify, expected) => {
    const first = Promise.withResolvers();
    const listen = (name) =>
      Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { open: () => first.resolve(name), data() {} } });
    using api = listen("api");
    using proxy = listen("proxy");
    const dir = mkdtempSync(join(tmpdir(), "stepwarden-proxy-"));
    writeFileSync(join(dir, "config.json"), JSON.stringify({ notify }));
    const args = command === "recorder" ? ["--config", join(dir, "config.json"), "--listen", "127.0.0.1:0"] : [];
    const env = {
      ...{ PATH: process.env.PATH, CA: rootCertificates[0], HTTPS_PROXY: `http://127.0.0.1:${proxy.port}` },
      ...{ KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: String(api.port) },
    };
    const inPod = ["unshare", "--mount", "--map-root-user", "sh", "-c", AS_POD, "sh"];
    const child = Bun.spawn([...inPod, process.execPath, MAIN, command, ...args], { env, stderr: "pipe" });
    const reached = await Promise.race([first.promise, child.stderr.text()]);
    child.kill("SIGKILL");
    rmSync(dir, { recursive: true });
    expect(reached).toBe(expected);
  },
  30_000,
);
