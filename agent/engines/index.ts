import { argo } from "./argo/index.ts";
import { job } from "./job/index.ts";
import { labelled } from "./labelled/index.ts";
import { tekton } from "./tekton/index.ts";

/** A pod belongs to the first that matches it. */
export const ENGINES = [argo, tekton, job, labelled] as const;
