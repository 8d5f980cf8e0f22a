// `npm run soak`: the long form of each fault that the cluster tests cause briefly.
import { CLUSTER_FAULTS, LOCAL_FAULTS } from "../cluster/resilience/faults.ts";
import { ordeal } from "../cluster/resilience/ordeal.ts";

for (const fault of [...CLUSTER_FAULTS, ...LOCAL_FAULTS]) ordeal(fault, true);
