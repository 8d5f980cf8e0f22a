import { systemClock } from "../base/clock.ts";
import { UserError } from "../base/errors.ts";
import { NAMESPACE_NAME } from "../base/names.ts";
import { KINDS } from "../catalog.ts";
import { findAccess } from "../kube/access.ts";
import { Api } from "../kube/api.ts";
import { command, JSON_OUTPUT } from "./command.ts";
import { TROUBLE } from "./exit-codes.ts";
import { Gatherer } from "./explain/gather.ts";
import { look } from "./explain/look.ts";
import { parseTarget } from "./explain/target.ts";
import { explainLines } from "./view/explain.ts";
import { print, Terminal, toJson, warn } from "./view/terminal.ts";

export default command({
  args: ["<name | kind/name | kind>", "[name]"],
  flags: {
    namespace: { short: "n", value: "NAME", help: "the namespace (the context's)" },
    context: { value: "NAME", help: "the kubeconfig's context (its current one)" },
    kubeconfig: { value: "FILE", help: "the kubeconfig ($KUBECONFIG, or ~/.kube/config)" },
    "exit-code": { help: "exit 1 if there is a finding" },
    json: JSON_OUTPUT,
  },
  notes: `The kinds are ${KINDS.map(({ name }) => name.toLowerCase()).join(", ")}.\nExits 3 if nothing has that name, and 4 if the API server will not say.`,
  async run(flags, args): Promise<number> {
    const target = parseTarget(args);
    const api = new Api(await findAccess({ kubeconfig: flags.kubeconfig, context: flags.context }), systemClock);
    const namespace = flags.namespace ?? api.access.namespace ?? "default";
    if (!NAMESPACE_NAME.test(namespace)) throw new UserError(`"${namespace}" is not a namespace's name`);
    const answer = await look(new Gatherer(api, namespace), target);
    warn(answer.warnings);
    print(flags.json ? [toJson(answer, 2)] : explainLines(answer, Terminal.of(), api.serverTime));
    return flags["exit-code"] && answer.pods.some((pod) => pod.findings.length > 0) ? TROUBLE : 0;
  },
});
