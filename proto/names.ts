/** Labels, annotations and finalizers that users write or read. */

export const WATCH_LABEL = "stepwarden/watch";
export const WORKFLOW_LABEL = "stepwarden/workflow";

/** On our Eviction objects, so that the admission policy can pass over everyone else's. */
export const EVICTION_LABEL = "stepwarden/eviction";

export const KEEP_ANNOTATION = "stepwarden/keep";
export const KEEP_LOGS_ANNOTATION = "stepwarden/keep-logs";
export const PROGRESS_FILE_ANNOTATION = "stepwarden/progress-file";
export const PROGRESS_FROM_ANNOTATION = "stepwarden/progress-from";
export const STALL_AFTER_ANNOTATION = "stepwarden/stall-after";
export const TEMPLATE_ANNOTATION = "stepwarden/template";
export const MAIN_CONTAINERS_ANNOTATION = "stepwarden/main-containers";

export const FINDING_ANNOTATION = "stepwarden/finding";
export const PROGRESS_ANNOTATION = "stepwarden/progress";
export const USAGE_ANNOTATION = "stepwarden/usage";
export const ARGO_PROGRESS_ANNOTATION = "workflows.argoproj.io/progress";
/** On an Argo pod whose executor has died, or on its task result: how often the agent has woken the controller. */
export const WAKE_ANNOTATION = "stepwarden/wake";

/** On a pod that we fail, followed by its UID: the text that the chart's mutating policy keeps in `status.message`. */
export const CAUSE_PREFIX = "stepwarden/cause-";

export const HOLD_FINALIZER = "stepwarden/hold";

/** Our own WorkflowTaskResult is named after the node id, with this suffix. */
export const TASK_RESULT_SUFFIX = "-stepwarden";
/** On our task result, followed by a pod's UID: that pod's `PodReport`. */
export const POD_REPORT_PREFIX = "stepwarden/pod-";
/** On our task result, followed by a pod's UID: the reason it was evicted for. The step's budget counts these. */
export const EVICTED_PREFIX = "stepwarden/evicted-";

/** On our Events: the pod that one is about, and whether it tells of a finding or of a decision (an `EventKind`). */
export const EVENT_POD_ANNOTATION = "stepwarden/pod";
export const EVENT_POD_UID_ANNOTATION = "stepwarden/pod-uid";
export const EVENT_KIND_ANNOTATION = "stepwarden/kind";
/** On our Events: an `EventDetails` in JSON, so that no reader has to take the message apart. */
export const EVENT_DETAILS_ANNOTATION = "stepwarden/details";
/** On our Events about a pod whose labels name its run: a `NamedRun` in JSON, since its engine may soon delete the pod. */
export const EVENT_RUN_ANNOTATION = "stepwarden/run";
/** On an Event of the kind `counted`: a JSON list of the UIDs of its step's evicted pods. The step's budget counts these. */
export const EVENT_EVICTED_ANNOTATION = "stepwarden/evicted";
export type EventKind = "found" | "cleared" | "acted" | "refused" | "usage" | "counted";
/** The reason of the Normal Event on a pod that gives its usage. */
export const USAGE_REASON = "StepUsage";

/** The `source.component` of our Events, and the field manager of our writes. */
export const COMPONENT = "stepwarden";

/** The most that a container of this pod may be raised to. */
export const CEILING_ANNOTATION = "stepwarden/memory-ceiling";
