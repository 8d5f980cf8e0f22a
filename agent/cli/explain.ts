import { systemClock } from "../base/clock.ts";
import { UserError } from "../base/errors.ts";
import { findAccess } from "../kube/access.ts";
import { Api } from "../kube/api.ts";
import { command, JSON_OUTPUT } from "./command.ts";
import { NO_ANSWER, NOT_FOUND, TROUBLE } from "./exit-codes.ts";
import { type Explanation, explain } from "./explain/explanation.ts";
import { Gatherer } from "./explain/gather.ts";
import { parseSubject, type Subject } from "./explain/subject.ts";
import { explainLines } from "./view/explain.ts";
import { print, Terminal, toJson, warn } from "./view/terminal.ts";

/** Where findings are kept. The other resources only show that an object exists. */
const SOURCES = ["pods", "events", "workflowtaskresults"];

export default command({
  args: ["<name | kind/name | kind>", "[name]"],
  flags: {
    namespace: { short: "n", value: "NAME", help: "the namespace (the context's)" },
    context: { value: "NAME", help: "the kubeconfig's context (its current one)" },
    kubeconfig: { value: "FILE", help: "the kubeconfig ($KUBECONFIG, or ~/.kube/config)" },
    "exit-code": { help: "exit 1 if there is a finding" },
    json: JSON_OUTPUT,
  },
  notes:
    "The kinds are workflow, taskrun, job and pod.\nExits 3 if nothing has that name, and 4 if the API server will not say.",
  async run(flags, args): Promise<number> {
    const subject = parseSubject(args);
    const api = new Api(await findAccess({ kubeconfig: flags.kubeconfig, context: flags.context }), systemClock);
    const namespace = flags.namespace ?? api.access.namespace ?? "default";
    if (!/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(namespace))
      throw new UserError(`"${namespace}" is not a namespace's name`);
    const { explanation, warnings } = await look(new Gatherer(api, namespace), subject, namespace);
    warn(warnings);
    print(
      flags.json ? [toJson({ ...explanation, warnings }, 2)] : explainLines(explanation, Terminal.of(), api.serverTime),
    );
    return flags["exit-code"] && explanation.pods.some((pod) => pod.findings.length > 0) ? TROUBLE : 0;
  },
});

async function look(
  gatherer: Gatherer,
  { kinds, name }: Subject,
  namespace: string,
): Promise<{ explanation: Explanation; warnings: string[] }> {
  const all = await Promise.all(kinds.map((kind) => gatherer.gather(kind, name)));
  const { refusals } = gatherer;
  const candidates = all.flatMap((evidence) => {
    const explanation = explain(evidence, namespace, !refusals.has("pods"));
    return evidence.exists || evidence.pods.length > 0 || explanation.pods.length > 0 ? explanation : [];
  });
  const explanation = candidates.find(({ pods }) => pods.length > 0) ?? candidates[0];
  const blind = SOURCES.filter((source) => refusals.has(source));
  const refusal = refusals.get("pods") && refusals.get("events");
  if (refusal && !explanation?.pods.length) {
    throw new UserError(
      `neither pods nor Events can be read in namespace "${namespace}": ${refusal.message}`,
      NO_ANSWER,
    );
  }
  const warnings = blind.map((source) => `findings may be missing: ${refusals.get(source)?.message}`);
  if (!explanation) {
    warn(warnings);
    const what = kinds
      .map((kind) => kind.name)
      .join(", ")
      .replace(/, (\w+)$/, " or $1");
    throw new UserError(`namespace "${namespace}" has no ${what} "${name}", and no report of one; check -n`, NOT_FOUND);
  }
  for (const { kind } of candidates.filter((other) => other !== explanation && other.kind !== "Pod")) {
    warnings.push(`a ${kind} has this name too; ask for ${kind.toLowerCase()}/${name}`);
  }
  return { explanation, warnings };
}
