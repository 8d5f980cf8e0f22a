import type { Config } from "../../../proto/config.ts";
import type { NodeStatus } from "../../../proto/status.ts";
import { type Check, failure, ok, warning } from "../../base/check.ts";
import { messageOf } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import { loadConfig } from "../../config/load.ts";
import { askAgent } from "../ask-agent.ts";
import { SOURCES } from "../catalog.ts";
import type { StartRecord } from "../journal/order.ts";
import { lastStart } from "../journal/restore.ts";
import { journalDir } from "../journal/segments.ts";
import { DEFAULT_CGROUP_DIR, DEFAULT_KUBELET_DIR } from "../settings.ts";
import { checkCluster } from "./cluster-checks.ts";
import { checkLandlock } from "./landlock-check.ts";
import { checkStateFolder } from "./state-check.ts";

/** What is not given is taken from the agent that runs, or last ran, on the state folder. */
export type ExamineOptions = { "state-dir": string } & Partial<
  Record<"node-name" | "kubelet-dir" | "cgroup-dir" | "config", string>
>;

export interface Examination {
  node?: string;
  status?: NodeStatus;
  checks: Check[];
}

export async function examine(flags: ExamineOptions): Promise<Examination> {
  const stateDir = flags["state-dir"];
  const answer = await askAgent(stateDir).catch(messageOf);
  const status = typeof answer === "string" ? undefined : answer;
  const start = lastStart(journalDir(stateDir));
  const node = flags["node-name"] ?? (process.env.NODE_NAME || status?.node || start?.node);
  const [config, configCheck] = await findConfig(flags.config ?? process.env.STEPWARDEN_CONFIG, start);
  const { checks, uids } = await checkCluster(config, node);
  const kubeletDir = flags["kubelet-dir"] ?? status?.kubeletDir ?? DEFAULT_KUBELET_DIR;
  const cgroupDir = flags["cgroup-dir"] ?? status?.cgroupDir ?? DEFAULT_CGROUP_DIR;
  const { podLogsDir, procDir } = status ?? {};
  return {
    node,
    status,
    checks: [
      ...checkAgent(answer),
      configCheck,
      ...SOURCES.flatMap(
        (source) => source.checks?.({ config, kubeletDir, cgroupDir, podLogsDir, procDir, uids }) ?? [],
      ),
      checkStateFolder(stateDir),
      checkLandlock(status),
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
