import type { CoreV1Event } from "@kubernetes/client-node";
import { COMPONENT, EVENT_POD_ANNOTATION } from "../../proto/names.ts";
import { KINDS } from "../engines/catalog.ts";
import { readerFor } from "../engines/readers.ts";
import { POD, type RunId } from "../model/kinds.ts";
import { selectByLabel } from "./cluster-reader.ts";
import type { IndexFiller } from "./index-filler.ts";

/** Lists what belongs to one run. Its own object, if it has one, is in the index already. */
export function fillRun(fill: IndexFiller, id: RunId): Promise<unknown> {
  const { kind, name } = id;
  if (kind === POD) {
    const [pod] = fill.index.podsOf(id);
    const isAboutIt = ({ metadata }: CoreV1Event): boolean => metadata.annotations?.[EVENT_POD_ANNOTATION] === name;
    return Promise.all([
      fill.events({ source: COMPONENT, relevantOnly: true }, isAboutIt),
      fill.reports(KINDS.filter((each) => !pod || each.name === pod.snapshot.owner?.kind)),
    ]);
  }
  const [object, reader] = [fill.index.object(id), readerFor(kind)];
  const labelSelector = (object && reader?.podSelector?.(object)) ?? selectByLabel(kind.podLabel, name);
  return Promise.all([
    kind.podLabel && fill.pods(labelSelector),
    fill.reports([kind], name),
    object && fill.companions([{ kind, object }]),
    fill.events({ kind: kind.name, name }),
    kind.child && fill.objects(kind.child, labelSelector),
    kind.child && fill.events({ source: COMPONENT, kind: kind.child.name }),
    object &&
      reader?.needsPeers?.(object) &&
      fill.objects(kind, reader.unfinished, (peer) => peer.metadata?.uid !== object.metadata?.uid),
  ]);
}
