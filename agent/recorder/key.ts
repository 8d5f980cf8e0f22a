import { createHmac, randomBytes } from "node:crypto";
import type { V1Secret } from "@kubernetes/client-node";
import { SECOND, sleep } from "../base/clock.ts";
import { SECRETS } from "../base/resources.ts";
import { isTransient, type Reply } from "../kube/reply.ts";
import type { Hasher } from "../runs/compare/profile.ts";
import type { StoreOptions } from "./store/options.ts";

const KEY_BYTES = 32;
/** 48 bits. Without the key they give nothing to guess from, so they only have to differ when the text does. */
const FINGERPRINT_LENGTH = 8;

type KeyOptions = Pick<StoreOptions, "api" | "clock" | "log" | "leaseName">;

export function createHasher(key: Buffer = randomBytes(KEY_BYTES)): Hasher {
  const hash = (text: string): string =>
    createHmac("sha256", key).update(text).digest("base64url").slice(0, FINGERPRINT_LENGTH);
  return { keyId: hash("key"), hash };
}

/**
 * The key of the fingerprints is in the Secret that is named as the Lease. The chart leaves that empty, since a key that
 * it made would be public in a rendered manifest, or new at each sync. If it cannot be had, one in memory has to do.
 */
export async function loadHasher(options: KeyOptions, signal: AbortSignal): Promise<Hasher> {
  while (!signal.aborted) {
    const reply = await readOrMakeKey(options);
    if (reply.ok) return createHasher(reply.body);
    if (!isTransient(reply) && reply.status !== 409) {
      const words = "the recorder's Secret cannot be used, so values will not be compared across its restarts";
      options.log.write("warn", { detail: reply.message }, words);
      break;
    }
    await sleep(options.clock, SECOND, signal);
  }
  return createHasher();
}

async function readOrMakeKey({ api, leaseName: { namespace, name } }: KeyOptions): Promise<Reply<Buffer>> {
  const call = { resource: SECRETS, namespace };
  const read = await api.send<V1Secret>({ ...call, verb: "get", name });
  if (!read.ok && read.status !== 404) return read;
  const { metadata, data } = read.ok ? read.body : ({} as V1Secret);
  const stored = Buffer.from(data?.key ?? "", "base64");
  if (stored.length >= KEY_BYTES) return { ok: true, status: read.status, body: stored };
  const key = randomBytes(KEY_BYTES);
  const body = {
    ...{ apiVersion: "v1", kind: "Secret", metadata: { name, resourceVersion: metadata?.resourceVersion } },
    data: { key: key.toString("base64") },
  };
  const reply = await api.send({ ...call, body, ...(read.ok ? { verb: "patch", name } : { verb: "create" }) });
  return reply.ok ? { ...reply, body: key } : reply;
}
