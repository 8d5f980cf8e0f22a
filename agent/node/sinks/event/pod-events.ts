import type { Decision } from "../../../../proto/decision.ts";
import type { StoredFinding } from "../../../../proto/findings.ts";
import {
  EVENT_POD_ANNOTATION,
  EVENT_POD_UID_ANNOTATION,
  EVENT_RUN_ANNOTATION,
  type EventKind,
} from "../../../../proto/names.ts";
import { describeDecision } from "../../../model/describe-decision.ts";
import { isEnded, isLive, withRole } from "../../../model/pod.ts";
import { actOf } from "../../core/ending.ts";
import { findingsOf } from "../../core/findings.ts";
import { findingKey, type PodState } from "../../core/pod-state.ts";
import type { SinkContext } from "../context.ts";
import type { EventDraft } from "./create-event.ts";
import { EventQueue } from "./event-queue.ts";

/** A finding that keeps coming back is announced this many times. */
const MAX_EPISODES = 3;
/** Version 0.2.0 gave these two findings no cause, so their keys in its journal end in a slash. */
const STORED_WITHOUT_CAUSE = /:found\/(VolumeStuck|ContainerNotStarted)\/.*\/$/;

/** Announces each of a pod's findings and decisions once, on the pod and on its owner. */
export class PodEvents {
  readonly queue: EventQueue;
  /** Sent or on their way, by the journal's `reported` key. */
  private readonly announced: Set<string>;
  /** Findings that were announced with no cause before this agent started. Their first cause gets no second Event. */
  private readonly withoutCause: Set<string>;

  constructor(
    private readonly sinks: SinkContext,
    private readonly state: PodState,
    reported: readonly string[],
  ) {
    this.queue = new EventQueue(sinks);
    this.announced = new Set(reported);
    this.withoutCause = new Set(reported.filter((key) => STORED_WITHOUT_CAUSE.test(key)));
  }

  /** Works from the pod's state, not from changes, so that Events that a crash left unsent are sent after it. */
  review(): void {
    const { decision } = this.state;
    const act = actOf(this.state);
    for (const finding of findingsOf(this.state)) {
      const { reason, message, containers: _, ...details } = finding;
      this.announce("found", this.subjectOf(finding), { reason, message, details });
    }
    if (decision?.verdict === "refuse" && decision.code !== "report-only")
      this.announceDecision("refused", decision.code, decision);
    if (act) this.announceDecision("acted", act.remedy, act);
  }

  noteCleared(finding: StoredFinding, replaced?: boolean): void {
    const { reason, container } = finding;
    const rule = this.sinks.ruleOf(reason);
    const { pod, gone } = this.state;
    const hasPassed = rule?.mayPass && isLive(pod) && !gone && !withRole(pod, "main").every(isEnded);
    if (rule?.announcedOnce || (rule?.endsWithContainer && !hasPassed)) return;
    const where = container ? ` in container "${container}"` : "";
    const otherwise = hasPassed ? "" : ", but the pod fails in another way";
    const message = `${reason}: ${replaced ? `this no longer holds${where}${otherwise}` : `this has healed${where}`}.`;
    this.announce("cleared", this.episodeOf(finding), { reason, message, details: { container, replaced } });
  }

  /** A finding is announced again when its cause changes. */
  private subjectOf(finding: StoredFinding): string {
    const { reason, cause = "" } = finding;
    const anyCause = `${this.episodeOf(finding)}/`;
    return this.sinks.ruleOf(reason)?.announcedOnce ? anyCause : anyCause + cause;
  }

  private episodeOf(finding: StoredFinding): string {
    const name = (episode: number): string => `${findingKey(finding)}/${episode}`;
    let episode = 1;
    while (episode < MAX_EPISODES && this.announced.has(`event:pod:cleared/${name(episode)}`)) episode += 1;
    return name(episode);
  }

  private announceDecision(kind: EventKind, code: string, decision: Decision): void {
    const { reason } = decision;
    this.announce(kind, `${reason}/${code}`, {
      reason,
      message: `${reason}: ${describeDecision(decision)}`,
      details: { decision },
    });
  }

  private announce(kind: EventKind, subject: string, text: Pick<EventDraft, "reason" | "message" | "details">): void {
    const { namespace, name, uid, owner, parent, run } = this.state.pod;
    const targets = { pod: { apiVersion: "v1", kind: "Pod", name, uid }, owner, parent };
    for (const [target, about] of Object.entries(targets)) {
      const key = `event:${target}:${kind}/${subject}`;
      if (!about || this.announced.has(key)) continue;
      this.announced.add(key);
      if (this.withoutCause.delete(key.slice(0, key.lastIndexOf("/") + 1))) continue;
      const draft = {
        ...text,
        kind,
        message: target === "pod" ? text.message : `${text.message} (pod ${name})`,
        time: this.sinks.clock.wall(),
        about: { ...about, namespace },
        identity: `${uid} ${key}`,
        annotations: {
          [EVENT_POD_ANNOTATION]: name,
          [EVENT_POD_UID_ANNOTATION]: uid,
          ...(run && { [EVENT_RUN_ANNOTATION]: JSON.stringify(run) }),
        },
      };
      this.queue.add(draft, () => this.sinks.record({ kind: "reported", uid, channel: "event", key }));
    }
  }
}
