import * as v from "valibot";
import type { Action } from "../../proto/config.ts";
import { RUN_EVENTS } from "../../proto/notify.ts";
import { isHttpUrl, NAMESPACE_NAME, NAMESPACE_PATTERN, OBJECT_NAME } from "../base/names.ts";
import { DURATION, parseDuration, parseSize, SIZE } from "../base/units.ts";
import { DECLARATIONS } from "../engines/catalog.ts";
import type { RuleDeclaration } from "../model/rule.ts";
import { nodeUnhealthy } from "../rules/node-unhealthy.ts";
import { enginesSchema, matching } from "./engines.ts";

type Schema<T> = v.GenericSchema<unknown, T>;

function quantity(form: RegExp, parse: (text: string) => number | undefined, kind: string, range: [string, string]) {
  const [least, most] = range;
  return v.pipe(
    v.string(kind),
    v.regex(form, kind),
    v.transform((text) => parse(text) ?? Number.NaN),
    v.check((n) => n >= (parse(least) ?? 0) && n <= (parse(most) ?? 0), `between ${least} and ${most}`),
  ) as Schema<number>;
}

function duration(least: string = "0s", most: string = "7d"): Schema<number> {
  return quantity(DURATION, parseDuration, "a duration with a unit, such as 90s, 10m or 1h30m", [least, most]);
}

function count(least: number, most: number): Schema<number> {
  const kind = `a whole number from ${least} to ${most}`;
  return v.pipe(v.number(kind), v.integer(kind), v.minValue(least, kind), v.maxValue(most, kind)) as Schema<number>;
}

export type GivenRule = { action?: Action; after?: number } | null | undefined;

function rule(declared: RuleDeclaration): Schema<GivenRule> {
  const { end, fail } = declared.afterMs;
  const actions: Action[] = ["off", "report"];
  if (end !== undefined) actions.push("end");
  if (fail !== undefined) actions.push("fail");
  if (declared.raisesMemory) actions.push("raise");
  const note = actions.length === 2 ? " (ending a pod does not help with this finding)" : "";
  const action = v.picklist(actions, `${actions.slice(0, -1).join(", ")} or ${actions.at(-1)}${note}`);
  // The breaker has its own section, since it guards the node whether or not it is reported.
  const after: v.ObjectEntries = declared === nodeUnhealthy ? {} : { after: v.optional(duration()) };
  return v.nullish(v.strictObject({ action: v.optional(action), ...after }, "a mapping, such as {action: report}"));
}

const flag = v.boolean("true or false");
const MAPPING = "a mapping of keys to values";
const FACTOR = "a number from 1 to 64";
const POLICY_NAME = "a name of at most 63 letters, digits, dots, dashes and underscores";

/** A mapping that may be left out or empty, since each of its keys has a default. */
function section<const Entries extends v.ObjectEntries>(entries: Entries) {
  const mapping = v.strictObject(entries, MAPPING);
  return v.nullish(mapping, {} as v.InferInput<typeof mapping>);
}

const maxSize = v.optional(quantity(SIZE, parseSize, "a size with a unit, such as 64Mi", ["1Mi", "1Gi"]), "64Mi");
const rules = Object.fromEntries(DECLARATIONS.map((one) => [one.reason, rule(one)]));
const { [nodeUnhealthy.reason]: _, ...podRules } = rules;
const patterns = v.pipe(
  v.array(matching(NAMESPACE_PATTERN, "a namespace's name, in which * stands for any text"), "a list"),
  v.maxLength(100, "at most 100 names"),
);
const policy = v.strictObject(
  {
    name: v.optional(matching(/^[\w.-]{1,63}$/, POLICY_NAME)),
    namespaces: v.pipe(patterns, v.minLength(1, "a list of at least one namespace")),
    rules: section(podRules),
    history: section({ logs: v.optional(flag) }),
    progress: section({ fromLogs: v.optional(flag) }),
  },
  MAPPING,
);

const SECRET_NAME = "the name of a Secret in the recorder's namespace";
const URL_KIND = "a URL that starts with https:// or http://";
const secret = matching(OBJECT_NAME, SECRET_NAME);
// The checks follow a transform, which keeps them out of the JSON Schema. Helm would print a URL that fails one.
const url = v.pipe(
  v.string(URL_KIND),
  v.transform((text) => text.trim()),
  v.check(isHttpUrl, URL_KIND),
);
const route = v.strictObject(
  {
    namespaces: v.optional(v.pipe(patterns, v.minLength(1, "a list of at least one namespace"))),
    on: v.optional(
      v.pipe(
        v.array(v.picklist(RUN_EVENTS, "failed, stuck or recovered"), "a list"),
        v.minLength(1, "a list of at least one event"),
      ),
    ),
    slack: v.optional(v.strictObject({ secret }, "a mapping, such as {secret: NAME}")),
    webhook: v.optional(
      v.strictObject({ url: v.optional(url), secret: v.optional(secret) }, "a mapping, such as {secret: NAME}"),
    ),
  },
  MAPPING,
);

export const configSchema = v.strictObject(
  {
    rules: section(rules),
    namespaces: v.nullish(
      v.pipe(
        v.array(matching(NAMESPACE_NAME, "a namespace's name"), "a list"),
        v.maxLength(50, "at most 50 names, since each costs a watch"),
      ),
      [],
    ),
    excludeNamespaces: v.nullish(patterns, []),
    policies: v.nullish(v.pipe(v.array(policy, "a list"), v.maxLength(50, "at most 50 policies")), []),
    engines: v.nullish(enginesSchema, []),
    readKubeletDir: v.optional(flag, true),
    readPodLogs: v.optional(flag, true),
    kernelLog: v.optional(flag, false),
    readWorkflows: v.optional(flag, false),
    seekEvents: v.optional(flag, true),
    hold: section({ enabled: v.optional(flag, false), for: v.optional(duration("1s", "1h"), "1m") }),
    limits: section({
      evictionsPerStep: v.optional(count(0, 10), 2),
      endsPerMinute: v.optional(count(1, 600), 10),
      nodeWarmup: v.optional(duration(), "5m"),
      memoryFactor: v.optional(v.pipe(v.number(FACTOR), v.minValue(1, FACTOR), v.maxValue(64, FACTOR)), 4),
      doubtfulWait: v.optional(duration("1s"), "15m"),
      restateFor: v.optional(duration("1s", "1h"), "2m"),
    }),
    breaker: section({
      pods: v.optional(count(2, 1000), 5),
      window: v.optional(duration("1s"), "5m"),
      cooldown: v.optional(duration("1s"), "10m"),
    }),
    progress: section({
      enabled: v.optional(flag, true),
      fromLogs: v.optional(flag, false),
      interval: v.optional(duration("1s", "1h"), "5s"),
      writesPerSecond: v.optional(count(1, 20), 5),
    }),
    usage: section({ enabled: v.optional(flag, true), metrics: v.optional(flag, false) }),
    journal: section({ maxSize }),
    history: section({
      enabled: v.optional(flag, true),
      maxSize,
      retention: v.optional(duration("1m", "366d"), "30d"),
      logs: v.optional(flag, false),
    }),
    notify: v.nullish(v.pipe(v.array(route, "a list"), v.maxLength(100, "at most 100 routes")), []),
    logLevel: v.optional(v.picklist(["debug", "info", "warn", "error"], "debug, info, warn or error"), "info"),
  },
  MAPPING,
);

export type ConfigFile = v.InferOutput<typeof configSchema>;
