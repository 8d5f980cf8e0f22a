import type { Config } from "../../../proto/config.ts";
import type { NodeStatus } from "../../../proto/status.ts";
import { type Check, failure, ok, warning } from "../../base/check.ts";
import { messageOf } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import { SOURCES } from "../../catalog.ts";
import { loadConfig } from "../../config/load.ts";
import type { StartRecord } from "../../journal/order.ts";
import { lastStart } from "../../journal/restore.ts";
import { journalDir } from "../../journal/segments.ts";
import { askAgent } from "../ask-agent.ts";
import { CGROUP_DIR, CONFIG, KUBELET_DIR, STATE_DIR, type Values } from "../command.ts";
import { checkCluster } from "./cluster-checks.ts";
import { checkStateFolder } from "./state-check.ts";

/** What is not given is taken from the agent that runs, or last ran, on the state folder. */
export const EXAMINE_FLAGS = {
  "node-name": { value: "NAME", help: "this node's name ($NODE_NAME, or the agent's)" },
  "kubelet-dir": { value: "DIR", help: `${KUBELET_DIR.help} (the agent's)` },
  "cgroup-dir": { value: "DIR", help: `${CGROUP_DIR.help} (the agent's)` },
  "state-dir": STATE_DIR,
  config: { ...CONFIG, help: "the configuration ($STEPWARDEN_CONFIG, or the agent's)" },
} as const;

export interface Examination {
  node?: string;
  status?: NodeStatus;
  checks: Check[];
}

export async function examine(flags: Values<typeof EXAMINE_FLAGS>): Promise<Examination> {
  const stateDir = flags["state-dir"];
  const answer = await askAgent(stateDir).catch(messageOf);
  const status = typeof answer === "string" ? undefined : answer;
  const start = lastStart(journalDir(stateDir));
  const node = flags["node-name"] ?? (process.env.NODE_NAME || status?.node || start?.node);
  const [config, configCheck] = await findConfig(flags.config ?? process.env.STEPWARDEN_CONFIG, start);
  const { checks, uids } = await checkCluster(config, node);
  const kubeletDir = flags["kubelet-dir"] ?? status?.kubeletDir ?? KUBELET_DIR.default;
  const cgroupDir = flags["cgroup-dir"] ?? status?.cgroupDir ?? CGROUP_DIR.default;
  return {
    node,
    status,
    checks: [
      ...checkAgent(answer),
      configCheck,
      ...SOURCES.flatMap((source) => source.checks({ config, kubeletDir, cgroupDir, uids })),
      checkStateFolder(stateDir),
      ...checks,
    ],
  };
}

function checkAgent(answer: NodeStatus | string): Check[] {
  if (typeof answer === "string") {
    return [warning("agent", answer, "nothing is watched until one runs", "start it, or give its --state-dir")];
  }
  const mend = "see the other checks, and the agent's log";
  const { agentVersion, steps, dryRun, watching, degraded } = answer;
  return [
    watching
      ? ok("agent", `${agentVersion} watches ${plural(steps.length, "step")}${dryRun ? ", as a dry run" : ""}`)
      : failure("agent", "it cannot watch the API server", "new findings, and every action", mend),
    ...degraded.map((problem) => ({ name: "agent", status: "warn" as const, detail: problem, mend })),
  ];
}

async function findConfig(path: string | undefined, start: StartRecord | undefined): Promise<[Config, Check]> {
  const defaults = await loadConfig(undefined);
  if (!path)
    return [
      { ...defaults, ...start?.config },
      ok("config", start ? "the one that the agent last ran with" : "the defaults"),
    ];
  try {
    return [await loadConfig(path), ok("config", `${path} is valid`)];
  } catch (error) {
    return [defaults, failure("config", messageOf(error), "everything: the agent will not start", "correct the file")];
  }
}
