import type { Resource } from "./call.ts";

/** A kind of object that `explain` and `timeline` can be asked about. */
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
}
