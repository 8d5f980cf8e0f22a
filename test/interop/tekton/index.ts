import type { Suite } from "../case.ts";
import { caseE } from "./case-e.ts";
import { installTekton } from "./install.ts";
import { noHarm } from "./no-harm.ts";

export const tekton: Suite = { install: installTekton, cases: [...caseE, noHarm] };
