import type { Resource } from "../base/resources.ts";
import type { RunReader } from "./run.ts";

/** A kind of object that `explain`, `stuck` and `timeline` can be asked about. */
export interface Kind {
  name: string;
  resource: Resource;
  aliases: string[];
  /** The label by which its engine marks its pods. */
  podLabel?: string;
  /** For a run whose pods belong to its child runs, which also get the Events. */
  child?: Kind;
  /** The objects that keep its pods' reports, and the label that names the run on them. */
  reports?: { resource: Resource; label: string };
  /** For a schedule: the kind of run that it starts, and the label that names the schedule on those. */
  starts?: { kind: Kind; label?: string };
  /** Loads the reader of its status, which the agent itself never needs. Without one, its pods speak for it. */
  reader?(): Promise<RunReader>;
}
