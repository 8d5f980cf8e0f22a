import type { Remedy } from "../../proto/decision.ts";
import type { StoredFinding } from "../../proto/findings.ts";
import type { EventDetails } from "../../proto/report.ts";

/**
 * Version 0.1.0 wrote only a message to its reports and Events. This recovers the fields from that release's wording,
 * which never changes.
 */
export function releasedDetails({ reason, message }: StoredFinding): EventDetails {
  const text = message.replace(`${reason}: `, "").replace(/ \(pod [-.a-z0-9]+\)$/, "");
  const [, remedy, why = ""] = /^(evict|fail) the pod: (.*)/.exec(text) ?? [];
  if (remedy) return { decision: { verdict: "act", reason: "", remedy: remedy as Remedy, why } };
  const first = text.search(/\. [A-Z]/);
  // A runtime's error is quoted in brackets, and may have sentences of its own.
  const isQuoted = text.slice(0, first).split("(").length > text.slice(0, first).split(")").length;
  const close = text.lastIndexOf("). ");
  const end = isQuoted && close > first ? close + 1 : first;
  const container = /container "([^"]+)"/.exec(text)?.[1];
  return end < 0
    ? { container, summary: text }
    : { container, summary: text.slice(0, end + 1), fix: text.slice(end + 2) };
}
