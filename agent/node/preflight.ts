import { readdirSync, statSync } from "node:fs";
import { uptime } from "node:os";
import { basename, dirname, join } from "node:path";
import type { V1Node } from "@kubernetes/client-node";
import { SECOND } from "../base/clock.ts";
import { codeOf, messageOf, orUndefined, RefusedError, UserError } from "../base/errors.ts";
import { NODES } from "../base/resources.ts";
import { clean } from "../base/text.ts";
import type { Api } from "../kube/api.ts";
import { type Failure, isUntrusted } from "../kube/reply.ts";
import type { Settings } from "./settings.ts";

/** Mistakes of set-up, which stop the agent at its start. An API server that does not answer is not one. */

export function checkFolders({ config, kubeletDir, cgroupDir, stateDir }: Settings): void {
  if (config.readKubeletDir) checkKubeletDir(kubeletDir);
  const isFolder = (path: string): boolean | undefined => orUndefined(() => statSync(path).isDirectory());
  if (!isFolder(cgroupDir)) throw new UserError(`--cgroup-dir ${cgroupDir} is not a folder`);
  if (isFolder(stateDir) === false) throw new UserError(`--state-dir ${stateDir} is not a folder`);
}

function checkKubeletDir(kubeletDir: string): void {
  try {
    readdirSync(join(kubeletDir, "pods"));
  } catch (error) {
    const cause = codeOf(error) === "ENOENT" ? 'it has no "pods" folder' : messageOf(error);
    const guess =
      basename(kubeletDir) === "pods" ? `did you mean ${dirname(kubeletDir)}?` : "give the kubelet's --root-dir";
    throw new UserError(`--kubelet-dir ${kubeletDir} cannot be used: ${cause}; ${guess}`);
  }
}

/** Turns a failure that no retry can mend into an error for the user. */
export function setUpFault(api: Api, failure: Failure): UserError | undefined {
  const { server } = api.access;
  if (isUntrusted(failure))
    return new RefusedError(`the certificate of ${server} cannot be verified: ${failure.message}`);
  if (failure.status === 401) return new RefusedError(`${server} refused the agent's credentials (${failure.message})`);
  if (failure.status !== 403) return undefined;
  return new RefusedError(`the agent needs to list and watch pods, and ${server} forbids that: ${failure.message}`);
}

/** Its age is the time since it joined or booted, whichever came later. If the Node may not be read, since it booted. */
export async function readOwnNode(api: Api, node: string): Promise<{ ageMs: number; type?: string }> {
  const reply = await api.send<V1Node>({ verb: "get", resource: NODES, name: node, metadataOnly: true });
  if (reply.status === 404) {
    throw new UserError(`the cluster has no node "${clean(node)}"; give --node-name as kubectl get nodes shows it`);
  }
  const joinedAt = reply.ok ? new Date(reply.body.metadata?.creationTimestamp ?? 0).getTime() : 0;
  return {
    ageMs: Math.max(0, Math.round(Math.min(api.serverTime - joinedAt, uptime() * SECOND))),
    type: reply.ok ? reply.body.metadata?.labels?.["node.kubernetes.io/instance-type"] : undefined,
  };
}
