import type { Suite } from "../case.ts";
import { adviceFile } from "./advice-file.ts";
import { causes } from "./causes/index.ts";
import { containerSets } from "./container-sets.ts";
import { executorOom } from "./executor-oom.ts";
import { executorSkew } from "./executor-skew.ts";
import { failCases } from "./fail.ts";
import { findings } from "./findings.ts";
import { history } from "./history.ts";
import { initOom } from "./init-oom.ts";
import { admitExecutor, installArgo } from "./install.ts";
import { keptLogs } from "./kept-logs.ts";
import { logProgress } from "./log-progress.ts";
import { nightly } from "./nightly.ts";
import { noHarm } from "./no-harm.ts";
import { page } from "./page.ts";
import { progressCases } from "./progress.ts";
import { progressForms } from "./progress-forms.ts";
import { raise } from "./raise.ts";
import { retry } from "./retry.ts";
import { shapes } from "./shapes.ts";
import { sizing } from "./sizing.ts";
import { timeCases } from "./time.ts";
import { verdicts } from "./verdicts.ts";

export const argo: Suite = {
  install: installArgo,
  prepare: admitExecutor,
  cases: [
    ...containerSets,
    executorSkew,
    ...progressCases,
    ...initOom,
    retry,
    history,
    nightly,
    page,
    executorOom,
    keptLogs,
    ...shapes,
    progressForms,
    logProgress,
    ...verdicts,
    ...causes,
    ...findings,
    ...failCases,
    ...timeCases,
    sizing,
    adviceFile,
    raise,
    noHarm,
  ],
};
