import { CLUSTER_FAULTS } from "./faults.ts";
import { ordeal } from "./ordeal.ts";

for (const fault of CLUSTER_FAULTS) ordeal(fault);
