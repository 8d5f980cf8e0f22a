import type { Suite } from "../case.ts";
import { adviceFile } from "./advice-file.ts";
import { causes } from "./causes.ts";
import { findings } from "./findings.ts";
import { history } from "./history.ts";
import { installTekton } from "./install.ts";
import { keptLogs } from "./kept-logs.ts";
import { nightly } from "./nightly.ts";
import { noHarm } from "./no-harm.ts";
import { raise } from "./raise.ts";
import { sizing } from "./sizing.ts";
import { supersededAttempts } from "./superseded-attempts.ts";
import { time } from "./time.ts";
import { verdicts } from "./verdicts.ts";

export const tekton: Suite = {
  install: installTekton,
  cases: [
    ...supersededAttempts,
    ...verdicts,
    ...causes,
    ...findings,
    history,
    nightly,
    keptLogs,
    time,
    sizing,
    adviceFile,
    raise,
    noHarm,
  ],
};
