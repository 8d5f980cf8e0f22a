import type { FactName } from "../../proto/observation.ts";
import { holdsAnywhere } from "../model/policy.ts";
import { settingsOf } from "../model/rule.ts";
import { CATALOG, SOURCES } from "./catalog.ts";
import { Prober } from "./sources/prober.ts";
import type { Reader, SourceContext } from "./sources/source.ts";

/** Starts every source. A probe runs on its schedule only if a rule that is switched on wants its fact watched. */
export function startReaders(context: SourceContext): Reader[] {
  const { config, sinks, observe } = context;
  const isWatched = (name: FactName): boolean =>
    CATALOG.rules.some(
      (rule) =>
        rule.needs[name] === "watched" && holdsAnywhere(config, (own) => settingsOf(own, rule).action !== "off"),
    );
  return SOURCES.flatMap((source) => source.start?.(context) ?? []).map((part) => {
    if ("review" in part) return part;
    return new Prober(
      isWatched(part.name) ? part : { ...part, schedule: undefined },
      sinks.clock,
      observe,
      sinks.onFault,
    );
  });
}
