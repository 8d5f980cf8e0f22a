import { argoOnNode } from "./argo/index.ts";
import { jobOnNode } from "./job.ts";
import { tektonOnNode } from "./tekton.ts";

export const NODE_ENGINES = [argoOnNode, tektonOnNode, jobOnNode] as const;
