import type { Suite } from "../case.ts";
import { caseA } from "./case-a.ts";
import { caseB } from "./case-b.ts";
import { caseC } from "./case-c.ts";
import { caseD } from "./case-d.ts";
import { admitExecutor, installArgo } from "./install.ts";
import { noHarm } from "./no-harm.ts";
import { progressForms } from "./progress-forms.ts";
import { shapes } from "./shapes.ts";

export const argo: Suite = {
  install: installArgo,
  prepare: admitExecutor,
  cases: [...caseA, caseB, ...caseC, ...caseD, ...shapes, progressForms, noHarm],
};
