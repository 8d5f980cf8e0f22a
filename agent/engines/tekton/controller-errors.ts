import { cleanError, quoted } from "../../base/text.ts";
import { quote } from "../../model/causes/cause.ts";
import type { Finding, Hide } from "../../model/finding.ts";
import { pullObstacle, WRONG_REFERENCES } from "../../model/snapshot/obstacles.ts";
import { invalid, missing, rejected, resultInvalid, resultOverMaximum, unreachable } from "./causes.ts";

/** What Tekton's controller says when it cannot run a definition, in plain words and with the field to change. */

/** `parts` may be hidden, so a form that chooses its words by one of them looks at `unhidden`. */
type Form = [pattern: RegExp, (parts: string[], isInPipeline: boolean, unhidden: string[]) => Finding];

const LONGEST_MESSAGE = 2000;
const KINDS: Record<string, [kind: string, field: string]> = {
  tasks: ["Task", "taskRef.name"],
  pipelines: ["Pipeline", "pipelineRef.name"],
  stepactions: ["StepAction", "the step's ref.name"],
};

/** Go prints a list as `[a b]`. */
const list = (text: string = ""): string => quoted([...new Set(text.split(" "))]);
/** Where a Task gets its parameters and workspaces from. */
const given = (field: string, isInPipeline: boolean): string =>
  isInPipeline ? `${field} of that task in the Pipeline` : `the TaskRun's spec.${field}`;

/** The first that matches counts. */
// biome-ignore format: each form is a pattern, a summary and a fix.
const FORMS: Form[] = [
  [/\b(tasks|pipelines|stepactions)\.tekton\.dev "([\w.-]+)" not found/, ([plural = "", name]) => missing(
    `${KINDS[plural]?.[0]} "${name}" does not exist.`,
    `Correct ${KINDS[plural]?.[1]}, or apply that ${KINDS[plural]?.[0]} in the namespace where the run looks for it.`)],
  [/serviceaccounts? "([\w.-]+)" not found/, ([name], isInPipeline) => missing(
    `ServiceAccount "${name}" does not exist.`,
    `Create it, or correct ${isInPipeline ? "serviceAccountName in the PipelineRun's spec.taskRunTemplate or spec.taskRunSpecs" : "spec.serviceAccountName"}.`)],
  [/translating TaskSpec to Pod: secrets? "([\w.-]+)" not found/, ([name]) => missing(
    `Secret "${name}", which the run's ServiceAccount lists, does not exist.`,
    "Create it, or remove it from that ServiceAccount's secrets.")],
  [/translating TaskSpec to Pod: (?:GET|Get|HEAD|Head) "?https?:\/\/([^/\s]+)(.*)/, readLookupFailure],
  [/translating TaskSpec to Pod: could not parse reference: (.*?)\. Maybe/, ([image]) => invalid(
    `"${image}" is not an image's name.`,
    "Correct the step's image, or the parameter that it is made from.")],
  [/resolution took longer than/, () => unreachable(
    "Tekton's resolver did not deliver a definition in time.",
    "Check the resolver's name, that Tekton's resolvers run, and that they reach the source.")],
  [/error requesting remote resource: (.*)/, ([said = ""]) => (/timeout|deadline|dial tcp|connection re|rate limit/i.test(said) ? unreachable : missing)(
    `Tekton's resolver could not get a definition: ${said}`,
    "Check the params under taskRef or pipelineRef, the resolver's credentials, and that it reaches the source.")],

  [/pipelineRun missing parameters: \[(.*?)\]/, ([names]) => invalid(
    `the Pipeline's parameter ${list(names)} has no value.`,
    "Set it in the PipelineRun's spec.params, or give it a default in the Pipeline.")],
  [/params which have no default values: \[(.*?)\]/, ([names], isInPipeline) => invalid(
    `a Task's parameter ${list(names)} has no value.`,
    `Set it in ${given("params", isInPipeline)}, or give it a default in the Task.`)],
  [/parameters have inconsistent types : \[(.*?)\]/, ([names]) => invalid(
    `the value of parameter ${list(names)} is not of the type that the Pipeline declares.`,
    "In the PipelineRun's spec.params, give a string, a list or an object to match that type.")],
  [/param types don't match the user-specified type: \[(.*?)\]/, ([names], isInPipeline) => invalid(
    `the value of parameter ${list(names)} is not of the type that the Task declares.`,
    `In ${given("params", isInPipeline)}, give a string, a list or an object to match that type. A whole array is passed as $(params.NAME[*]).`)],
  [/(?:object keys for parameters:|required in ParamSpec's properties) map\[([\w.-]+):\[(.*?)\]/, ([name, keys]) => invalid(
    `the object in parameter "${name}" lacks the key ${list(keys)}.`,
    "Add it to that parameter's value under params, or remove it from the parameter's properties.")],
  [/param `([\w.-]+)` value: (.*) is not in the enum list/, ([name, value]) => invalid(
    `parameter "${name}" does not allow the value "${value}".`,
    "Give it a value from its enum under params, or add this one to the enum.")],
  [/non-existent param references: ?\[(.*?)\]/, ([references]) => invalid(
    `${list(references)} is past the end of that array.`,
    "Give the parameter more items, or correct the index.")],
  [/non-existent variable in ".*": ([\w.[\]-]*[\w\]])/, ([field]) => invalid(
    `${field} uses a variable that is not declared.`,
    "Correct the name inside $(...) there, or declare it under params, results or workspaces.")],

  [/pipeline requires workspace with name "([^"]+)"/, ([name]) => invalid(
    `the Pipeline's workspace "${name}" is not bound.`,
    "Add it to the PipelineRun's spec.workspaces, with a volumeClaimTemplate, a persistentVolumeClaim or an emptyDir.")],
  [/declared workspace "([^"]+)" is required but has not been bound/, ([name], isInPipeline) => invalid(
    `the Task's workspace "${name}" is not bound.`,
    `Add it to ${given("workspaces", isInPipeline)}, or mark it optional in the Task.`)],
  [/workspace binding "([^"]+)" does not match any declared/, ([name], isInPipeline) => invalid(
    `the Task has no workspace "${name}".`,
    `Correct its name in ${given("workspaces", isInPipeline)}, or declare it in the Task.`)],
  [/pipeline workspace "([^"]+)" is marked optional but pipeline task "([^"]+)"/, ([name, task]) => invalid(
    `task "${task}" needs workspace "${name}", which the Pipeline calls optional.`,
    "Remove optional from that workspace in the Pipeline, or set it in the Task too.")],
  [/more than one PersistentVolumeClaim is bound/, () => invalid(
    "the task mounts two claims, which Tekton refuses while it places pods by workspace.",
    "Use one claim, with a subPath for each workspace. Or have Tekton's admin set coschedule to pipelineruns in the ConfigMap feature-flags.")],

  [/"([^"]+)" is not a named result returned by pipeline task "([^"]+)"/, ([result, task]) => invalid(
    `task "${task}" declares no result "${result}".`,
    `Correct the reference $(tasks.${task}.results.${result}), or declare it under that Task's results and write it.`)],
  [/array Result Index (\d+) for Task (\S+) Result (\S+) is out of bound of size (\d+)/, ([index, task, result, size]) => resultInvalid(
    `result "${result}" of task "${task}" has ${size} items, and the Pipeline asks for index ${index}.`,
    "Correct the index, or have the task write more items.")],
  [/"([^"]+)": task result is expected to be "(\w+)" type/, ([name, type]) => resultInvalid(
    `result "${name}" is declared as ${type}, and the step wrote something else.`,
    "Write an array or an object as JSON whose values are strings, or correct the result's type.")],
  [/required in TaskResult's properties map\[([\w.-]+):\[(.*?)\]/, ([name, keys]) => resultInvalid(
    `the object that the step wrote to result "${name}" lacks the key ${list(keys)}.`,
    "Write every key, or remove that one from the result's properties.")],
  [/results size exceeds configured limit/, () => resultOverMaximum()],

  [/cycle detected; task "([^"]+)" depends on (.*)/, ([task, others]) => invalid(
    `the Pipeline's tasks wait for each other in a circle: "${task}" depends on ${others}.`,
    "Remove one runAfter, or one reference to a result, from that circle.")],
  [/task (\S+) depends on (\S+) but \S+ wasn't present in Pipeline/, ([task, other]) => invalid(
    `task "${task}" depends on "${other}", and the Pipeline has no such task.`,
    `Correct that name in the runAfter of "${task}", or in its reference to a result.`)],
  [/taskrunSpecs defined wrong taskName: "([^"]+)"/, ([name]) => invalid(
    `the Pipeline has no task "${name}".`,
    "Correct pipelineTaskName in the PipelineRun's spec.taskRunSpecs.")],
  [/invalid (Step|Sidecar)Override: No \w+ named ([\w-]+)/, ([role = "", name]) => invalid(
    `the Task has no ${role.toLowerCase()} "${name}".`,
    `Correct that name in the run's ${role.toLowerCase()}Specs.`)],
  [/invalid request resource value: (\S+) must be less or equal to limit ([\w.]*\w)/, ([request, limit]) => invalid(
    `a step requests ${request}, which is more than its limit of ${limit}.`,
    "Correct computeResources in the step or its stepTemplate.")],
  [/requires "([\w-]+)" feature gate to be "(\w+)"/, ([flag, value]) => invalid(
    "the definition uses a feature that this Tekton has not enabled.",
    `Have Tekton's admin set ${flag} to ${value} in the ConfigMap feature-flags, or do without the feature.`)],
  [/feature flag ([\w-]+) should be set to true/, ([flag]) => invalid(
    "the definition uses a feature that this Tekton has not enabled.",
    `Have Tekton's admin set ${flag} to true in the ConfigMap feature-flags, or do without the feature.`)],
];

export function readControllerError(message: string, isInPipeline: boolean): Finding | undefined {
  const text = cleanError(message, LONGEST_MESSAGE);
  for (const [pattern, word] of FORMS) {
    const parts = pattern.exec(text)?.slice(1);
    if (!parts) continue;
    const outward = (hide: Hide): Finding =>
      word(
        parts.map((part) => (Object.hasOwn(KINDS, part) ? part : hide(part))),
        isInPipeline,
        parts,
      );
    return { ...word(parts, isInPipeline, parts), outward };
  }
  return undefined;
}

/** For a message that no form fits. */
export function passOn(kind: string, reason: string, message: string): Finding {
  return rejected(
    kind,
    reason,
    ...quote(message.replace(/^\[User error\] |\. Maybe (missing or )?invalid Task.*/g, "")),
  );
}

/** The controller asks the registry for the entrypoint of a step that has no command. */
function readLookupFailure([registry]: string[], _isInPipeline: boolean, [, said = ""]: string[]): Finding {
  const { obstacle = "it fails", obstacleCode = "" } = pullObstacle(said.replace(/_UNKNOWN/, " unknown")) ?? {};
  const isWrong = WRONG_REFERENCES.has(obstacleCode);
  return (isWrong ? missing : unreachable)(
    `a step has no command, and Tekton's controller could not read its image's entrypoint from ${registry}: ${obstacle}.`,
    `${isWrong ? "Check the image's name and tag, and the ServiceAccount's imagePullSecrets. " : ""}Set the step's command or script, so that the controller need not ask the registry.`,
  );
}
