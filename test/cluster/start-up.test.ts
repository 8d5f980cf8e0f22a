import { expect } from "bun:test";
import { join } from "node:path";
import { clusterTest, nodeName, run } from "../harness/index.ts";

/** Runs an agent that is right in all but what `spoil` changes, and returns the one line that it prints. */
async function refusal(t, spoil, options) {
  const agent = await t.prepareAgent(options);
  await Bun.write(agent.configFile, JSON.stringify({ namespaces: [t.namespace] }));
  const more = (await spoil(agent)) ?? [];
  const flags = ["--node-name", nodeName, "--config", agent.configFile, "--listen", "127.0.0.1:0", ...more];
  const { code, stdout, stderr } = await agent.cli(["run", ...flags], { timeoutMs: 60_000 });
  const lines = (stdout + stderr).split("\n").filter((line) => line && !line.includes('"msg":"started"'));
  expect(lines).toEqual([expect.stringMatching(/^stepwarden: /)]);
  expect([1, 2]).toContain(code);
  return lines[0];
}

const replace = async (path, text) => void (await Bun.write(path, text));

const mistakes = {
  "a misspelt flag": [() => ["--kublet-dir", "/x"], /--kublet-dir.*--kubelet-dir/],
  "a bad --listen": [() => ["--listen", "nowhere"], /--listen.*nowhere/],
  "a config that is missing": [() => ["--config", "/absent.yaml"], /absent\.yaml/],
  "a config with a wrong value": [
    (agent) => replace(agent.configFile, "rules:\n  SandboxFailed: {action: evict}\n"),
    /rules\.SandboxFailed\.action.*off, report, end or fail/,
  ],
  "a kubelet folder that is missing": [
    () => ["--kubelet-dir", "/var/lib/kublet"],
    /\/var\/lib\/kublet.*--kubelet-dir|--kubelet-dir.*\/var\/lib\/kublet/,
  ],
  "a kubelet folder that is another folder": [() => ["--kubelet-dir", "/var/lib"], /--kubelet-dir/],
  "a node that does not exist": [() => ["--node-name", "node-9"], /node-9/],
  "a refused token": [(agent) => replace(agent.account.tokenFile, "not-a-token"), /401|refuses/],
  "an account that may not list pods": [(agent) => agent.account.deny(["pods"]), /list.*pods|pods.*list/],
};

for (const [name, [spoil, cause]] of Object.entries(mistakes)) {
  clusterTest(`${name} gives one line that names the cause`, async (t) => {
    expect(await refusal(t, spoil)).toMatch(cause);
  });
}

clusterTest("a server that the kubeconfig's authority did not sign is never sent the token", async (t) => {
  const stranger = join(t.dir, "stranger.crt");
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", join(t.dir, "key")];
  await run(["openssl", "req", "-x509", ...key, "-subj", "/CN=stranger", "-out", stranger]);
  const message = await refusal(t, async ({ account }) => {
    const kubeconfig = await Bun.file(account.kubeconfig).json();
    kubeconfig.clusters[0].cluster["certificate-authority"] = stranger;
    await Bun.write(account.kubeconfig, JSON.stringify(kubeconfig));
  });
  expect(message).toMatch(/certificate/);
  expect(t.agents[0].calls()).toEqual([]);
});

clusterTest("with all in order the agent starts, says little, and stops cleanly on SIGTERM", async (t) => {
  const agent = await t.startAgent();
  expect(await agent.stop("SIGTERM")).toBe(0);
  expect(agent.logs()).toHaveLength(agent.lines.length);
  expect(agent.lines.length).toBeLessThan(5);
});
