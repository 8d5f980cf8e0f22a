import { clean, cleanError } from "../../base/text.ts";
import { quote } from "../../model/causes/cause.ts";
import type { Finding, Hide } from "../../model/finding.ts";
import {
  controllerFailed,
  definitionMissing,
  type Form,
  INVALID_FORMS,
  invalidDefinition,
  MISSING_FORMS,
} from "./causes/definition.ts";

/** What each template around an error puts before it. */
const WRAPPING =
  /^(?:invalid spec: |error in (?:entry|exit) template execution ?: |step group deemed errored due to child .*? error: |task '.*?' errored: |Failed to resolve references: )+/s;
/** The validator's path to the fault, as in `templates.main.steps[0].load templates.load: `. */
const FIELDS = /^(?:templates\.[^\s:]+:? )+/;
const PASSING =
  /connection re(fused|set)|i\/o timeout|etcdserver|deadline exceeded|Internal error|unable to handle the request|runtime error/;
const FIELD_NAMES = ["parameters", "artifacts"];
const LONGEST_MESSAGE = 4000;

/** Puts one of the controller's known complaints about a Workflow in plain words. */
export function readDefinitionError(message: string = ""): Finding | undefined {
  const said = unwrap(message);
  const known = readForm(said, MISSING_FORMS, definitionMissing) ?? readForm(said, INVALID_FORMS, invalidDefinition);
  return known && { ...known, details: evidenceIn(said) };
}

function readForm(said: string, forms: Form[], toFinding: typeof invalidDefinition): Finding | undefined {
  for (const [pattern, words] of forms) {
    const parts = pattern
      .exec(said)
      ?.slice(1)
      .flatMap((part) => (part === undefined ? [] : cleanError(part, 200)));
    if (!parts) continue;
    const outward = (hide: Hide): Finding =>
      toFinding(...words(...parts.map((part) => (FIELD_NAMES.includes(part) ? part : hide(part)))));
    return { ...toFinding(...words(...parts)), outward };
  }
  return undefined;
}

/** For an error that is known to be the controller's, in words that are not known. */
export function readControllerError(message: string): Finding {
  const said = cleanError(unwrap(message), 400).replace(/\.$/, "");
  return PASSING.test(said)
    ? controllerFailed(said)
    : invalidDefinition(
        `Argo rejects it: ${said}`,
        "Correct the field or the value that Argo names, and submit the Workflow again.",
      );
}

function unwrap(message: string): string {
  return message.slice(0, LONGEST_MESSAGE).replace(WRAPPING, "");
}

/** The part of a message that the plain words leave out: where the fault is, or another program's reason. */
function evidenceIn(said: string): string[] {
  const field = FIELDS.exec(said)?.[0].replace(/:? $/, "").split(/:? /).at(-1);
  if (field) return [`It is in ${clean(field)}.`];
  const reason = /#emissary-emissary: (.*)|as a JSON list: (.*)|express?ion '.*': (.*)|^(.*) \(\d+:\d+\)/.exec(said);
  return quote(reason?.slice(1).find(Boolean));
}
