import type { V1ObjectReference } from "@kubernetes/client-node";
import type { Reason } from "../../../../proto/findings.ts";
import { COMPONENT, EVENT_DETAILS_ANNOTATION, EVENT_KIND_ANNOTATION, type EventKind } from "../../../../proto/names.ts";
import type { EventDetails } from "../../../../proto/report.ts";
import { EVENTS, NODE_EVENTS_NAMESPACE } from "../../../base/resources.ts";
import type { Call } from "../../../kube/call.ts";

export interface EventDraft {
  kind: EventKind;
  reason: Reason;
  message: string;
  details: EventDetails;
  /** Milliseconds since 1970. */
  time: number;
  about: V1ObjectReference;
  /** The same identity gives the same name, so that an Event that is sent twice is stored once. */
  identity: string;
  /** For an Event that is looked up by its name. It takes the place of `identity`. */
  name?: string;
  annotations?: Record<string, string>;
}

const LONGEST_MESSAGE = 1024;

export function namespaceOf({ about }: EventDraft): string {
  return about.namespace ?? NODE_EVENTS_NAMESPACE;
}

export function createEvent(draft: EventDraft, node: string): Call {
  const { kind, reason, message, details, about, identity, annotations } = draft;
  const stem = (about.name ?? "")
    .toLowerCase()
    .replace(/[^a-z0-9.-]/g, "-")
    .slice(0, 230)
    .replace(/^[-.]+|[-.]+$/g, "");
  const time = new Date(draft.time).toISOString();
  const body = {
    apiVersion: "v1",
    kind: "Event",
    metadata: {
      name: draft.name ?? `${stem || "step"}.${Bun.hash(identity).toString(16)}`,
      annotations: {
        ...annotations,
        [EVENT_KIND_ANNOTATION]: kind,
        [EVENT_DETAILS_ANNOTATION]: JSON.stringify(details),
      },
    },
    involvedObject: about,
    type: kind === "found" || kind === "acted" ? "Warning" : "Normal",
    reason,
    message: message.slice(0, LONGEST_MESSAGE).toWellFormed(),
    source: { component: COMPONENT, host: node },
    reportingComponent: COMPONENT,
    reportingInstance: node,
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
  };
  return { verb: "create", resource: EVENTS, namespace: namespaceOf(draft), body, metadataOnly: true };
}
