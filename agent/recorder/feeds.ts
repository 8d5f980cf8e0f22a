import type { CoreV1Event } from "@kubernetes/client-node";
import type { Config } from "../../proto/config.ts";
import { EVENTS, PODS } from "../base/resources.ts";
import { KINDS, snapshotsWith } from "../engines/catalog.ts";
import { type Kind, POD } from "../model/kinds.ts";
import { isWatchedNamespace } from "../model/policy.ts";
import type { RunObject } from "../model/run.ts";
import { runPodOf } from "../runs/run-pod.ts";
import type { Origins } from "./origins.ts";
import type { RunTracker } from "./run-tracker.ts";
import type { Feed, Watches } from "./watches.ts";

const EVENTS_PER_PAGE = 500;

/** All that the recorder watches, owners first. */
export function listFeeds(
  config: Config,
  tracker: RunTracker,
  origins: Origins,
  watches: Pick<Watches, "areCurrent">,
): Feed[] {
  const toSnapshot = snapshotsWith(config.engines);
  const gone = (uid: string): void => tracker.noteGone(uid);
  const isChild = (kind: Kind): number => Number(KINDS.some(({ child }) => child === kind));
  const runKinds = KINDS.filter((kind) => kind !== POD && !kind.starts).sort((a, b) => isChild(a) - isChild(b));
  const feeds: Feed[] = [
    ...KINDS.filter(({ starts }) => starts).map(
      (kind): Feed => ({
        ...{ resource: kind.resource, gone },
        note(object, change): void {
          origins.noteSchedule(kind, object, change === "deleted");
          tracker.noteSchedule(kind, object, change);
        },
      }),
    ),
    ...runKinds.map(
      (kind): Feed => ({
        ...{ resource: kind.resource, hasRuns: true, gone },
        note: (object, change) => tracker.noteObject(kind, object, change),
      }),
    ),
    {
      ...{ resource: PODS, hasRuns: true, gone },
      note(object, change): void {
        const pod = runPodOf(object, toSnapshot);
        // A pod that serves a run's steps is read as if it had no owner.
        if (pod) tracker.notePod(pod, change, pod.isService ? object.metadata?.ownerReferences?.[0]?.uid : undefined);
      },
    },
    ...runKinds
      .flatMap(({ reports }) => reports ?? [])
      .map(
        ({ resource, label }): Feed => ({
          ...{ resource, query: { labelSelector: label }, metadataOnly: true, gone },
          note: (object, change) => tracker.noteReports(object, change),
        }),
      ),
    {
      resource: EVENTS,
      query: { fieldSelector: "reason!=Scheduled,reason!=Created" },
      pageSize: EVENTS_PER_PAGE,
      gone,
      note: (event, change) => tracker.noteEvent(event as CoreV1Event, change, watches.areCurrent(scoped.at(-1))),
    },
  ];
  const isWatched = ({ metadata }: RunObject): boolean => isWatchedNamespace(config, metadata?.namespace ?? "");
  const scoped = feeds.map(
    (feed): Feed => ({ ...feed, note: (object, change) => void (isWatched(object) && feed.note(object, change)) }),
  );
  return scoped;
}
