import { UserError } from "./errors.ts";
import { clean } from "./text.ts";

/** Kubernetes' rules for names: an RFC 1123 label, and an RFC 1123 subdomain. */

export const NAMESPACE_NAME = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
/** A namespace's name, in which `*` stands for any text. */
export const NAMESPACE_PATTERN = /^[a-z0-9*]([-a-z0-9*]{0,61}[a-z0-9*])?$/;
export const OBJECT_NAME = /^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/;

export function isHttpUrl(text: string): boolean {
  return /^https?:\/\/\S+$/i.test(text) && URL.canParse(text);
}

export function checkNamespaceName(name: string | undefined): void {
  if (name === undefined || NAMESPACE_NAME.test(name)) return;
  throw new UserError(`"${clean(name)}" is not a namespace's name`);
}
