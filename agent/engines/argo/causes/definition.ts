import { cause, type Words } from "../../../model/causes/cause.ts";

/** What Argo's controller finds wrong with a Workflow. The first form that matches a message gives its words. */

export type Form = [pattern: RegExp, words: (...parts: string[]) => [summary: string, fix: string]];

const SET_COMMAND = "Set the container's command, so that Argo need not read the image.";
const LABEL_IT = "give it the label workflows.argoproj.io/configmap-type: Parameter";

/** Those about another object that it names. */
export const MISSING_FORMS: Form[] = [
  [
    /template reference (\S+)\.([^.\s]+) not found/,
    (library, name) => [
      `templateRef names template "${name}" of "${library}", and one of the two does not exist`,
      "Correct templateRef, or create the WorkflowTemplate in this namespace. For a ClusterWorkflowTemplate, set clusterScope: true.",
    ],
  ],
  [
    /(?:workflowtemplates?\.argoproj\.io|workflow template) "?([^"\s]+)"? not found/,
    (name) => [
      `the workflow template "${name}" does not exist`,
      "Correct workflowTemplateRef or templateRef, or create it in this namespace. For a ClusterWorkflowTemplate, set clusterScope: true.",
    ],
  ],
  [
    /ConfigMap '([^']*)' does not exist/,
    (name) => [
      `a parameter comes from ConfigMap "${name}", which Argo's controller does not see`,
      `Create it in this namespace, and ${LABEL_IT}.`,
    ],
  ],
  [
    /failed to initialize semaphore \S+\/ConfigMap\/([^/\s]+)\/(\S+)/,
    (name, key) => [
      `the semaphore's limit cannot be read from key "${key}" of ConfigMap "${name}"`,
      "Create that ConfigMap with a number above 0 under that key, or correct synchronization's configMapKeyRef.",
    ],
  ],
  [
    /acquire the synchronization lock\. configmaps "([^"]+)" not found/,
    (name) => [
      `ConfigMap "${name}", which should hold the semaphore's limit, does not exist`,
      "Create it in this namespace, or correct synchronization's configMapKeyRef.",
    ],
  ],
  [
    /artifact repository ref "([^"#]*)#([^"]*)"/,
    (name, key) => [
      `ConfigMap "${name}" has no artifact repository${key ? ` under key "${key}"` : ""}`,
      "Create it in this namespace, or correct spec.artifactRepositoryRef.",
    ],
  ],
  [
    /error looking up service account \S+ serviceaccount "([^"]+)" not found|failed to get token volumes: serviceaccounts "([^"]+)" not found/,
    (name) => [
      `service account "${name}" does not exist`,
      "Create it in this namespace, or correct serviceAccountName.",
    ],
  ],
];

export const INVALID_FORMS: Form[] = [
  [
    /look-up entrypoint\/cmd for image "([^"]+)".*(?:\b40[13]\b|UNAUTHORIZED|DENIED)/s,
    (image) => [
      `the container has no command, and the registry refused Argo's controller when it read that of image "${image}"`,
      `${SET_COMMAND} Or check the image's name, and list a pull secret for it in the Workflow's imagePullSecrets.`,
    ],
  ],
  [
    /look-up entrypoint\/cmd for image "([^"]+)".*(?:\b404\b|MANIFEST_UNKNOWN|NAME_UNKNOWN|could not parse reference)/s,
    (image) => [
      `image "${image}" was not found when Argo's controller looked up its command`,
      "Correct the image's name and tag.",
    ],
  ],
  [
    /look-up entrypoint\/cmd for image "([^"]+)"/,
    (image) => [
      `the container has no command, and Argo's controller could not read that of image "${image}"`,
      SET_COMMAND,
    ],
  ],
  [
    /template name '([^']*)' undefined|template (\S+) not found$/,
    (name) => [
      `no template is named "${name}"`,
      "Correct the template or entrypoint field that names it, or add it to spec.templates.",
    ],
  ],
  [
    /inputs\.(parameters|artifacts)\.(\S+) (?:was not supplied|had no value)/,
    (kind, name) => [
      `the input "${name}" is given no value`,
      `Pass it in the caller's arguments.${kind}, or ${kind === "artifacts" ? "set optional: true" : "give it a default"} in inputs.${kind}.`,
    ],
  ],
  [
    /spec\.arguments\.(\S+)\.value (?:or \S+ )?is required/,
    (name) => [
      `the Workflow's parameter "${name}" has no value`,
      `Give it one in spec.arguments.parameters, or submit with -p ${name}=VALUE.`,
    ],
  ],
  [
    /(?:Unable to resolve:? "?|failed to resolve \{\{)\s*((?:tasks|steps)\.([\w-]+)\.outputs\.[\w.-]+)/,
    (variable, step) => [
      `{{${variable}}} has no value: step "${step}" has no such output, was skipped, or does not come first`,
      `Check the output's name, and that the step depends on "${step}". If that can be skipped, give the same condition to the step that uses it, or make the input optional.`,
    ],
  ],
  [
    /failed to resolve \{\{(.*?)\}\}/,
    (variable) => [
      `the variable {{${variable}}} is not defined where it is used`,
      "Correct its name, or declare it: a template sees only its own inputs and the Workflow's variables.",
    ],
  ],
  [
    /(?:'when' express?ion|Expected boolean evaluation for) '(.*)'(?::|\. Got)/s,
    (text) => [
      `the condition "${text}" cannot be evaluated`,
      `Correct the when field. Put quotes around text and parameters, as in "'{{inputs.parameters.branch}}' == 'main'".`,
    ],
  ],
  [
    /withParam value could not be parsed as a JSON list/,
    () => [
      "the value of withParam is not a JSON list",
      'Have it be one, such as ["a", "b"]. If it is a step\'s result, that step must print nothing else.',
    ],
  ],
  [
    /volume '([^']*)' not found in workflow spec/,
    (name) => [
      `a container mounts volume "${name}", which is not declared`,
      "Add it to spec.volumes or spec.volumeClaimTemplates, or correct the name in volumeMounts.",
    ],
  ],
  [
    /ConfigMap '([^']*)' needs to have the label/,
    (name) => [`a parameter comes from ConfigMap "${name}", which lacks Argo's label`, `Edit it, and ${LABEL_IT}.`],
  ],
  [
    /ConfigMap '([^']*)' does not have the key '([^']*)'/,
    (name, key) => [
      `ConfigMap "${name}" has no key "${key}"`,
      "Add the key, or correct the parameter's valueFrom.configMapKeyRef.",
    ],
  ],
  [
    /PodSpecPatch|podSpecPatch/,
    () => [
      "podSpecPatch cannot be applied to the pod",
      "Correct podSpecPatch: with its parameters filled in, it must be part of a pod's spec, with quantities such as 2Gi or 500m.",
    ],
  ],
  [
    /^Pod "[^"]*" is invalid: \[?(spec\S+|metadata\S+): (.*)/s,
    (field, why) => [
      `the pod that it describes is invalid in ${field.replace(/^spec\.(initC|c)ontainers\[\d+\]\./, "a container's ")}: ${why}`,
      "Correct that field in the step's template, or in podSpecPatch.",
    ],
  ],
  [
    /sorting failed: graph with cycle|dependency cycle detected/,
    () => ["the tasks of a DAG depend on each other in a circle", "Remove one of them from depends or dependencies."],
  ],
  [
    /Maximum recursion depth exceeded/,
    () => [
      "templates call each other more than 100 levels deep",
      "Give the step that calls its own template a when condition that ends the recursion.",
    ],
  ],
  [
    /\(\d+:\d+\)\s+\| (.*)|failed to evaluate expression "(.*)"/,
    (text) => [`the expression ${text} cannot be evaluated`, "Correct that expression, or the value that it is given."],
  ],
  [
    /workflow is longer than maximum allowed size|[Rr]equest entity too large|request is too large|offload node status is not supported/,
    () => [
      "the Workflow has grown too large for Kubernetes to store",
      "Pass large values as artifacts, split it into several Workflows, or have whoever runs Argo turn on nodeStatusOffLoad.",
    ],
  ],
  [
    /must use workflowTemplateRef/,
    () => [
      "this controller runs only Workflows that refer to a WorkflowTemplate",
      "Move the templates to a WorkflowTemplate, and name it in spec.workflowTemplateRef.",
    ],
  ],
  [
    /no plugin executed the template/,
    () => [
      "no executor plugin took the step",
      "Check the name under the template's plugin field, that the plugin is installed, and that the controller has ARGO_EXECUTOR_PLUGINS=true.",
    ],
  ],
];

const worded = (summary: string, fix: string): Words => ({ summary: `${summary}.`, fix });

export const invalidDefinition = cause("InvalidDefinition/argo", "definition", worded);
export const definitionMissing = cause("DefinitionMissing/argo", "definition", worded);

export const controllerFailed = cause("StepFailed/controller", "infrastructure", (said: string) => ({
  summary: `Argo's controller could not go on: ${said}.`,
  fix: "Run it again with argo retry. If that recurs, show it to whoever runs Argo.",
}));
