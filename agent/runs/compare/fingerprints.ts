import type { SettingGroup } from "../../../proto/run-samples.ts";
import { DAY } from "../../base/clock.ts";
import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import type { ContainerDefinition, Definition, Parameter } from "../../model/definition.ts";
import type { RunObject } from "../../model/run.ts";
import { nameStep, type Subject } from "./sample.ts";
import { keepAgreed } from "./settings.ts";

const DATE = /\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)?/g;
/** A nightly run is often given the day before. */
const OWN_DATE_MS = 2 * DAY;
const MOST_SUBSTITUTES = 50;
const LONGEST_SUBSTITUTE = 500;
/** A wide fan-out's members are alike, or show that they are not, within this many. */
const MOST_MEMBERS = 20;

/** Turns a text into something that can only be compared. What is stored must come from one with a secret key. */
export type Hash = (text: string) => string;

type Named = [name: string, value: unknown];
type Place = Omit<SettingGroup, "values">;

export const FINGERPRINTED: SettingGroup["kind"][] = ["command", "parameter", "variable"];

/** A text has not changed if it is the same either as it stands, or without what its run has put into it. */
export function isSameFingerprint(a: string, b: string): boolean {
  const others = b.split(" ");
  return a.split(" ").some((part, place) => part === others[place]);
}

/** The commands, parameters and variables of a run. Equal values in another place or template get other fingerprints. */
export function fingerprint(subject: Subject, object: RunObject, definition: Definition, hash: Hash): SettingGroup[] {
  const { answer, template, startedMs } = subject;
  const toGroup = (place: Place, settings: Named[], substitutes: Named[]): SettingGroup => {
    const generalize = createGeneralizer(substitutes, startedMs);
    const values = [...new Map(settings)].map(([name, value]): [string, string] => {
      const scope = [answer.namespace, template, place.kind, place.step, place.container, name];
      const general = JSON.stringify(value, (_, each) => (typeof each === "string" ? generalize(each) : each));
      const forms = [JSON.stringify(value), general].map((text, form) => hash(JSON.stringify([...scope, form, text])));
      return [clean(name, 120), forms.join(" ")];
    });
    return { ...place, values };
  };
  const identity: Named[] = [
    ["run", object.metadata?.name],
    ["uid", object.metadata?.uid],
  ];
  const ofRun = listParameters(definition.parameters);
  const byStep = Map.groupBy(definition.steps, ({ name }) => nameStep(subject, name, object.metadata?.name));
  const ofSteps = [...byStep].flatMap(([step, members]) =>
    members.slice(0, MOST_MEMBERS).flatMap(({ name, objectName, parameters, containers }) => {
      const inherited: Named[] = [...identity, ["step", objectName], ...ofRun];
      const own = listParameters(parameters ?? []);
      const readContainer = (each: ContainerDefinition): SettingGroup[] => {
        const place = { step, container: clean(each.name, 63) };
        const { command, args, script } = each;
        return [
          toGroup({ kind: "command", ...place }, [["", { command, args, script }]], [...inherited, ...own]),
          toGroup({ kind: "variable", ...place }, listVariables(each), [...inherited, ...own]),
        ];
      };
      // An item's parameters follow from its place in the loop.
      const hasOwn = parameters && !name.includes("(");
      return [
        ...(hasOwn ? [toGroup({ kind: "parameter", step }, own, inherited)] : []),
        ...containers.flatMap(readContainer),
      ];
    }),
  );
  return [toGroup({ kind: "parameter" }, ofRun, identity), ...keepAgreed(ofSteps, isSameFingerprint)];
}

/** Of several with one name, the last wins. */
function listParameters(parameters: Parameter[]): Named[] {
  return [...new Map(parameters.map(({ name = "", value = null }) => [name, value]))];
}

function listVariables({ env = [], envFrom }: ContainerDefinition): Named[] {
  const own = env.map(({ name, value = "", valueFrom }): Named => [name, valueFrom ?? value]);
  return envFrom?.length ? [...own, ["envFrom", envFrom]] : own;
}

/** Puts a mark in place of each of these values where it stands as a word, and of the run's own date. */
function createGeneralizer(substitutes: Named[], startedMs: number): (text: string) => string {
  const words = substitutes
    .flatMap(([, value]) => (typeof value === "string" && value && value.length <= LONGEST_SUBSTITUTE ? [value] : []))
    .slice(0, MOST_SUBSTITUTES)
    .sort((a, b) => b.length - a.length);
  const names = new Map(substitutes.toReversed().map(([name, value]) => [value, name]));
  const pattern = new RegExp(`(?<![A-Za-z0-9])(?:${words.map(RegExp.escape).join("|") || "(?!)"})(?![A-Za-z0-9])`, "g");
  const isOwnDate = (date: string): boolean => Math.abs((msOf(date.slice(0, 10)) ?? 0) - startedMs) <= OWN_DATE_MS;
  return (text) =>
    text
      .replace(pattern, (word) => `\0${names.get(word)}\0`)
      .replace(DATE, (date) => (isOwnDate(date) ? "\0\0" : date));
}
