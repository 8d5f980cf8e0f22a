import type { CoreV1Event } from "@kubernetes/client-node";
import { MINUTE } from "../base/clock.ts";
import { msOf, timeOf } from "../base/time.ts";
import { quote } from "../model/causes/cause.ts";
import {
  awaitsProvisioner,
  noStorageClass,
  noVolume,
  provisioningFails,
  volumeRefused,
} from "../model/causes/scheduling.ts";
import type { Finding } from "../model/finding.ts";

/** A claim that a step mounts. Only its Events say why it has no volume. */
export interface Claim {
  name: string;
  events: CoreV1Event[];
}

/** A driver tries again by itself, and a volume may be created just after its claim. */
const PATIENCE_MS = 3 * MINUTE;
/** While a driver works on a claim, these alternate with its failures. */
const ROUTINE = ["Provisioning", "ExternalProvisioning"];

/** Why the first of these claims that has no volume has none. One that only binds late gives nothing. */
export function claimCause(claims: Claim[], nowMs: number): Finding | undefined {
  const causes = claims.flatMap((claim) => readClaim(claim, nowMs) ?? []);
  return causes.find(({ isStuck }) => isStuck) ?? causes[0];
}

function readClaim({ name, events }: Claim, nowMs: number): Finding | undefined {
  const newestFirst = events.toSorted((a, b) => timeOf(b) - timeOf(a));
  const [latest] = newestFirst;
  // An earlier claim may have had its name.
  const own = newestFirst.filter(({ involvedObject }) => involvedObject.uid === latest?.involvedObject.uid);
  const news = own.find(({ reason = "" }) => !ROUTINE.includes(reason));
  const isDrivers = news?.reason === "ProvisioningFailed" && news.source?.component !== "persistentvolume-controller";
  const event = isDrivers || news?.reason === "ProvisioningSucceeded" ? news : latest;
  if (!event) return undefined;
  const hasLasted = nowMs - (msOf(event.firstTimestamp) ?? timeOf(event)) > PATIENCE_MS;
  const cause = readEvent(event, hasLasted);
  return cause && { ...cause, details: quote(`Claim "${name}": ${event.message}`) };
}

function readEvent({ reason = "", message = "" }: CoreV1Event, hasLasted: boolean): Finding | undefined {
  if (ROUTINE.includes(reason)) return awaitsProvisioner(/provisioner ['"]([\w./-]+)['"]/.exec(message)?.[1]);
  if (reason === "FailedBinding" || reason === "VolumeMismatch")
    return { ...noVolume(message.includes("no storage class is set")), isStuck: hasLasted };
  if (reason !== "ProvisioningFailed") return undefined;
  const absent = /storageclass\.storage\.k8s\.io "([\w.-]+)" not found/.exec(message)?.[1];
  if (absent) return noStorageClass(absent);
  if (/no (provisionable )?volume plugin matched/.test(message)) return { ...noVolume(false), isStuck: hasLasted };
  if (/code = (InvalidArgument|OutOfRange)|only support|not supported/i.test(message)) return volumeRefused();
  // A driver that is still making a large volume lets each call time out.
  return { ...provisioningFails(), isStuck: hasLasted && !/code = (DeadlineExceeded|Aborted)/.test(message) };
}
