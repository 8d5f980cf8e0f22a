import { formatSize } from "../../../base/units.ts";
import { holdsAnywhere } from "../../../model/policy.ts";
import { raisesMemory } from "../../../model/rule.ts";
import type { Source } from "../source.ts";
import { countersOf } from "../usage/counters.ts";
import { HeadroomReader } from "./headroom-reader.ts";

const LOAN_STATES = {
  unused: "has settled below its own limit",
  cached: "has settled below its own limit, but for its page cache",
  filled: "stays just short of its raised limit",
};

export const headroom: Source<"nearLimit" | "loans" | "resizes"> = {
  facts: {
    nearLimit: {
      origin: "the pod's cgroup",
      describe: byContainer(
        (name, near) => `"${name}" holds ${formatSize(near.heldBytes)} of ${formatSize(near.limitBytes)}`,
      ),
      retention: () => "sample",
    },
    loans: {
      origin: "the pod's cgroup",
      describe: byContainer((name, { state }) => `"${name}" ${LOAN_STATES[state]}`),
    },
    resizes: {
      origin: "the agent's own requests",
      describe: byContainer((name, { answer, toBytes, refusal }) =>
        answer
          ? `the limit of ${formatSize(toBytes)} for "${name}" was ${answer === "unsure" ? "not answered" : answer}${answer === "refused" ? ` (${refusal})` : ""}`
          : [],
      ),
      retention: () => "trouble",
    },
  },
  mounts: ["cgroups"],
  start(context) {
    const { config, cgroups } = context;
    if (!cgroups.layout) return [];
    const counters = countersOf(cgroups);
    const urgent = holdsAnywhere(config, raisesMemory) ? [new HeadroomReader(context, counters, true)] : [];
    return config.usage.enabled ? [...urgent, new HeadroomReader(context, counters, false)] : urgent;
  },
};

function byContainer<T>(describe: (name: string, value: T) => string | []): (values: Record<string, T>) => string {
  return (values) =>
    Object.entries(values)
      .flatMap(([name, value]) => describe(name, value))
      .join("; ");
}
