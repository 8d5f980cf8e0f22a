import { eventually, type Json, type Scene } from "../../harness/index.ts";

/** Sets rules to end their pods after a short wait, so that a pod that is left alone was spared and not overlooked. */
export function ending(after: string, ...reasons: string[]) {
  return Object.fromEntries(reasons.map((reason) => [reason, { action: "end", after }]));
}

export async function wasEnded(t: Scene, pod: Json): Promise<boolean> {
  const current = await t.api.find(pod);
  return !current || !!current.metadata.deletionTimestamp || current.spec.activeDeadlineSeconds !== undefined;
}

/** Waits for the agent to refuse to end the pod, with that code. */
export function refused(t: Scene, pod: Json, code: string): Promise<unknown> {
  const what = `the refusal ${code} on ${pod.metadata.name}`;
  return eventually(async () => (await t.report(pod))?.decision?.code === code, { what });
}

export function cleared(t: Scene, pod: Json): Promise<unknown> {
  const what = `the findings on ${pod.metadata.name} to be cleared`;
  return eventually(async () => (await t.reasons(pod)).length === 0, { what });
}

/** Waits until the pod has failed and its `status.message` gives the true cause. */
export function failedFor(t: Scene, pod: Json, reason: string): Promise<Json> {
  const says = ({ status }) => status.phase === "Failed" && status.message?.startsWith(`${reason}: `);
  return t.api.waitFor(pod, says, { what: `phase Failed, for ${reason}` });
}

/** The pods that the agent has ever raised a finding on. */
export function suspects(agent): string[] {
  return [...new Set(agent.logs("found").flatMap(({ uid }) => uid ?? []))].sort();
}

export function uidsOf(...pods: Json[]): string[] {
  return pods.map(({ metadata }) => metadata.uid).sort();
}
