import { UserError } from "../base/errors.ts";
import type { Access } from "./api.ts";
import type { KubeUser } from "./kubeconfig-files.ts";

export type Identity = Pick<KubeUser, "as" | "as-uid" | "as-groups" | "as-user-extra">;

/** The same access, with every request made as another user. */
export function impersonate(access: Access, identity: Identity): Access {
  const wanted = headersFor(identity);
  if (wanted.length === 0) return access;
  if (!identity.as) throw new UserError("to impersonate a group, a UID or extra fields, also name a user with `as`");
  if (wanted.some(([, values]) => values.length > 1)) {
    const headers = Object.fromEntries(wanted);
    return { ...access, fetch: async (url, init) => (await import("./https-fetch.ts")).httpsFetch(url, init, headers) };
  }
  const added = Object.fromEntries(wanted.map(([name, values]) => [name, String(values)]));
  return {
    ...access,
    async credentials(wasRefused) {
      const { headers, tls } = await access.credentials(wasRefused);
      return { headers: { ...headers, ...added }, tls };
    },
  };
}

function headersFor(identity: Identity): [string, string[]][] {
  const extras = Object.entries(identity["as-user-extra"] ?? {});
  const fields = {
    user: identity.as ? [identity.as] : [],
    uid: identity["as-uid"] ? [identity["as-uid"]] : [],
    group: identity["as-groups"],
    ...Object.fromEntries(extras.map(([key, values]) => [`extra-${escapeKey(key)}`, values])),
  };
  return Object.entries(fields).flatMap(([field, values]) =>
    values?.length ? [[`impersonate-${field}`, values.map(encodeValue)]] : [],
  );
}

function escapeKey(key: string): string {
  return encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
}

/** The server reads a header as UTF-8, and Bun sends one byte for each character. */
function encodeValue(value: string): string {
  if (/\p{Cc}/u.test(value)) throw new UserError("a user or group to impersonate must have no control character");
  return Buffer.from(value).toString("latin1");
}
