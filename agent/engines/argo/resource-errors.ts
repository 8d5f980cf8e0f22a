import type { Finding } from "../../model/finding.ts";
import { readRefusal } from "../refusal.ts";
import {
  failureConditionMet,
  kindUnknown,
  manifestRefused,
  resourceDeleted,
  resourceExists,
} from "./causes/references.ts";

/** The API server did not answer or could not, so the manifest may well be right. */
const UNANSWERED =
  /dial tcp|i\/o timeout|deadline exceeded|Client\.Timeout|handshake timeout|connection (reset|refused|lost)|unexpected EOF|etcdserver|failed calling webhook|from server \((Timeout|InternalError|TooManyRequests)\)|ServiceUnavailable/;

/** Reads the error of a resource template, in which the executor passes on that of kubectl. */
export function readResourceError(said: string): Finding | undefined {
  const condition = /^failure condition '(.*)' evaluated true/.exec(said)?.[1];
  if (condition) return { ...failureConditionMet(condition), details: [] };
  if (said.startsWith("The resource has been deleted")) return resourceDeleted();
  if (!/^no more retries |^(success|fail) condition '|^Kind and name are both|^successCondition, /.test(said))
    return undefined;
  const [, kind, version = ""] = /no matches for kind "(\w+)" in version "([^"]+)"/.exec(said) ?? [];
  if (kind) return kindUnknown(kind, version);
  const taken = /(\S+ "[^"]+") already exists/.exec(said)?.[1];
  if (taken) return resourceExists(taken);
  if (UNANSWERED.test(said)) return undefined;
  return readRefusal(said, "object") ?? manifestRefused();
}
