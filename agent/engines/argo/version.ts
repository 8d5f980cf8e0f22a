import { semver } from "bun";
import type { ArgoTraits } from "../../../proto/snapshot.ts";

/** The executor's tag is the only hint of Argo's version on a pod. `latest` or a digest shows nothing. */
function versionOf(argo: ArgoTraits): string | undefined {
  return /:v?(\d{1,9}\.\d{1,9}\.\d{1,9})(?!\d)[^:/]*(@.*)?$/.exec(argo.executor?.image ?? "")?.[1];
}

function isAtLeast(argo: ArgoTraits, least: string): boolean {
  const version = versionOf(argo);
  return version !== undefined && semver.order(version, least) >= 0;
}

/** Older versions fail no step before its `wait` container has ended, even one that never started. */
export function failsWithoutWait(argo: ArgoTraits): boolean | "unknown" {
  return versionOf(argo) === undefined ? "unknown" : isAtLeast(argo, "3.5.6");
}

/** Older versions leave the children of a failed containerSet Pending. */
export function failsContainerSetChildren(argo: ArgoTraits): boolean {
  return isAtLeast(argo, "3.6.5");
}

/** Older versions count a failed daemon as a success. */
export function failsDaemons(argo: ArgoTraits): boolean {
  return isAtLeast(argo, "3.7.0");
}

/** Older versions leave the children of a deleted containerSet Running, and the workflow never ends. */
export function survivesContainerSetDeletion(argo: ArgoTraits): boolean {
  return isAtLeast(argo, "3.6.3") || (isAtLeast(argo, "3.5.14") && !isAtLeast(argo, "3.6.0"));
}
