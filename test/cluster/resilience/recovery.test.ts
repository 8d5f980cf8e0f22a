import { LOCAL_FAULTS } from "./faults.ts";
import { ordeal } from "./ordeal.ts";

for (const fault of LOCAL_FAULTS) ordeal(fault);
