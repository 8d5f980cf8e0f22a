import { cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { BINARY } from "../../scripts/build.ts";
import { IMAGE_ENV } from "../../scripts/image.ts";
import type { KubeObject } from "../harness/api.ts";
import { type Agent, type AgentOptions, type Json, nodeName, ref, type Scene } from "../harness/index.ts";
import { linesOf } from "../harness/process.ts";
import type { Figure } from "./figures.ts";
import { confine } from "./policies.ts";
import { ageMs } from "./usage.ts";

/** What peers have shown earlier in the run, by measure. */
export type PeerFigures = Partial<Record<"firstChangeMs" | "meanAgeMs", Figure["peer"]>>;

export type Section = (t: Scene, show: (figure: Figure) => void, peers: PeerFigures) => Promise<void>;

export const PORT = 19753;

/** The compiled agent with a pod's credentials, under the chart's admission policies. Also gives its time to be ready. */
export async function launch(t: Scene, options: AgentOptions = {}, known?: Agent) {
  const agent = known ?? (await t.prepareAgent({ ...options, program: [BINARY], ready: false }));
  const node = options.args?.find((_, index, all) => all[index - 1] === "--node-name") ?? nodeName;
  if (!known) await confine(t, agent, options.config ?? {}, node);
  const account = t.node.path("/run/secrets/kubernetes.io/serviceaccount");
  await mkdir(account, { recursive: true });
  await cp(agent.account.tokenFile, join(account, "token"));
  await cp(join(t.cluster.dir, "pki/ca.crt"), join(account, "ca.crt"));
  await writeFile(join(account, "namespace"), t.namespace);
  const env = { KUBECONFIG: "", KUBERNETES_SERVICE_HOST: "127.0.0.1", ...IMAGE_ENV, ...TUNING, ...options.env };
  const args = [...(options.args ?? []), "--listen", `127.0.0.1:${PORT}`];
  const started = agent.start({ env, args, config: { namespaces: [], ...options.config } });
  const isReady = async () => (await t.node.fetch(PORT, "/readyz").catch(() => undefined))?.ok;
  for (let tries = 0; !(await isReady()); tries += 1) {
    if (tries > 6000) throw new Error(`the agent is not ready:\n${agent.lines.join("\n")}`);
    await Bun.sleep(10);
  }
  const pid = agent.pid as number;
  const readyMs = ageMs(pid);
  await started;
  return { agent, pid, readyMs };
}

/** Probes and scrapes the agent as often as the chart has that done. Returns a function that stops and says how it went. */
export function attend(t: Scene): () => Figure {
  const failures: string[] = [];
  const probe = async (path: string) => {
    const response = await t.node.fetch(PORT, path, { signal: AbortSignal.timeout(5000) }).catch(String);
    if (typeof response === "string" || !response.ok) failures.push(path);
  };
  const periods = Object.entries({ "/readyz": 10_000, "/healthz": 30_000, "/metrics": 30_000 });
  const timers = periods.map(([path, periodMs]) => setInterval(() => probe(path), periodMs));
  const stop = () => timers.forEach(clearInterval);
  t.defer(stop);
  return () => {
    stop();
    const measure = ["  failed probes and scrapes", ...new Set(failures)].join(" ");
    return { measure, value: failures.length, unit: "requests", target: 0 };
  };
}

/** Bun's own settings reach the agent, so that they can be tried. */
export const TUNING = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("BUN_JSC_")));

/** Calls back with each change to objects of a kind, and the moment at which it came. */
export async function tap(
  t: Scene,
  kind: string | KubeObject,
  onChange: (object: Json, atMs: number) => void,
  api = t.api,
) {
  const stop = new AbortController();
  t.defer(() => stop.abort());
  const response = await api.fetch(
    `${api.path(typeof kind === "string" ? ref(kind) : kind)}?watch=true&resourceVersion=0`,
    { signal: stop.signal },
  );
  const follow = async () => {
    for await (const line of linesOf(response.body as ReadableStream)) {
      onChange(JSON.parse(line).object, performance.now());
    }
  };
  // It breaks when the cluster is taken down. Any earlier, the section's own wait would fail.
  follow().catch(() => {});
}

export const range = (length: number) => Array.from({ length }, (_, index) => index);

export const PATIENCE = { timeoutMs: 900_000 };
