/** `label` heads a column or a legend, and reads on after "30s of". `meaning` is for a tooltip. */
export const PHASE_WORDS = {
  suspended: { label: "suspension", meaning: "suspended, until someone resumed it or a set time had passed" },
  backoff: { label: "back-off", meaning: "the pause before a retry" },
  queue: { label: "lock or queue", meaning: "waiting for a mutex, a semaphore, a quota, a queue or a free slot" },
  controller: { label: "controller delay", meaning: "the engine had yet to create the pod, or to notice its end" },
  scheduling: { label: "scheduling", meaning: "waiting for a node" },
  sandbox: { label: "volumes and sandbox", meaning: "mounting volumes, and setting up the pod's network" },
  pull: { label: "image pull", meaning: "pulling an image" },
  startup: { label: "container start", meaning: "creating and starting containers whose images are there" },
  init: { label: "init", meaning: "init containers, which also fetch input artifacts" },
  work: { label: "work", meaning: "the step's own containers" },
  upload: { label: "upload", meaning: "after the work: saving outputs, and stopping sidecars" },
  unknown: { label: "unknown", meaning: "nothing is left that shows what this time went to" },
};

export type Phase = keyof typeof PHASE_WORDS;

/** What a step's time can go to, in the order in which it does. */
export const PHASES = Object.keys(PHASE_WORDS) as readonly Phase[];

/** A record may come from a later release, which knows more phases. */
export function toKnownPhase(name: string): Phase {
  return PHASES.find((phase) => phase === name) ?? "unknown";
}
