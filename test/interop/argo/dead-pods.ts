import { expect } from "bun:test";
import type { Json } from "../../harness/api.ts";
import { eventually } from "../../harness/wait.ts";
import type { Side } from "../case.ts";
import { shell } from "./workflows.ts";

export const TRUE_CAUSE = /^InitContainerOOMKilled: init container "prepare" hit its 32Mi limit and exited 0/;

/** Argo now and then reads the kubelet's text before the agent has replaced it. init-oom-message measures how often. */
export const failedBy = (cause: RegExp) => ({
  phase: "Failed",
  message: expect.stringMatching(new RegExp(`${cause.source}|^Pod was active on the node longer`)),
});

export const outcomeOf = ({ phase, message }: Json) =>
  TRUE_CAUSE.test(message) ? `${phase} with the true cause` : `${phase}${message ? ` with "${message}"` : ""}`;

/**
 * The part of a template that kills a workflow's first `deaths` pods: the kernel kills a child of their init
 * container, which then exits 0. The pods are counted in a folder of the node.
 */
export function dying({ namespace }: Side, deaths: number, { last = true } = {}) {
  const count = "/lives/{{workflow.name}}";
  const script = `echo >>${count}; [ $(wc -l <${count}) -gt ${deaths} ] || { sleep 1; (tail /dev/zero); sleep 1; }; exit 0`;
  const prepare = shell(script, {
    name: "prepare",
    resources: { limits: { memory: "32Mi" } },
    volumeMounts: [{ name: "lives", mountPath: "/lives" }],
  });
  return {
    initContainers: last ? [prepare] : [prepare, shell("true", { name: "later" })],
    volumes: [{ name: "lives", hostPath: { path: `/run/lives/${namespace}`, type: "DirectoryOrCreate" } }],
  };
}

export const ALWAYS = 1000;

const wasKilled = (pod: Json) =>
  pod.status.initContainerStatuses?.some(({ state }: Json) => state.terminated?.reason === "OOMKilled");

export function died({ pods }: Side, count: number) {
  return eventually(() => pods.all().filter(wasKilled).length >= count, { timeoutMs: 240_000 });
}
