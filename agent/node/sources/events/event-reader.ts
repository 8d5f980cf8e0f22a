import type { CoreV1Event } from "@kubernetes/client-node";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { type Clock, MINUTE } from "../../../base/clock.ts";
import { orUndefined } from "../../../base/errors.ts";
import { EVENTS } from "../../../base/resources.ts";
import type { Api } from "../../../kube/api.ts";
import type { List } from "../../../kube/list-reader.ts";
import type { Reply } from "../../../kube/reply.ts";

/** Up to this many Events, scanning the namespace costs the server little. */
const SMALL_NAMESPACE = 1000;
const SURVEY_LASTS_MS = 2 * MINUTE;
const PAGE = "25";
const MAX_PAGES = 8;
/** The Events of a pod with a longer name are not named after it. */
const LONGEST_NAME = 235;

/** A pod, or any other object that Events are named after. */
type Subject = Pick<PodSnapshot, "namespace" | "name" | "uid">;

interface Survey {
  at: number;
  size: number;
  /** The server's own continue token, if it has the form that `seek` relies on. */
  token?: object;
}

/**
 * Lists one pod's Events. The API server has no index for them, so a field selector makes it read the whole namespace
 * from etcd. But an Event's name starts with its pod's, and a list can be continued from any name. In a large namespace
 * that is done instead, provided that the server's continue token is seen to hold such a name.
 */
export class EventReader {
  private readonly surveys = new Map<string, Survey>();

  constructor(
    private readonly api: Pick<Api, "send">,
    private readonly clock: Clock,
    private readonly maySeek: boolean,
  ) {}

  /** How many times more a read costs the API server in this namespace than in a small one. */
  costIn(namespace: string): number {
    const survey = this.surveys.get(namespace);
    return !survey || survey.token ? 1 : Math.max(1, survey.size / SMALL_NAMESPACE);
  }

  async read(pod: Subject): Promise<CoreV1Event[] | undefined> {
    const survey = await this.survey(pod.namespace);
    if (!survey) return undefined;
    if (survey.token && survey.size > SMALL_NAMESPACE && pod.name.length <= LONGEST_NAME) {
      const found = await this.seek(pod, survey);
      if (found !== "use-selector") return found;
    }
    const reply = await this.list(pod.namespace, { fieldSelector: `involvedObject.uid=${pod.uid}`, limit: "200" });
    return reply.ok ? reply.body.items : undefined;
  }

  private list(namespace: string, query: Record<string, string>): Promise<Reply<List<CoreV1Event>>> {
    return this.api.send({ verb: "list", resource: EVENTS, namespace, query });
  }

  private async survey(namespace: string): Promise<Survey | undefined> {
    const at = this.clock.now();
    for (const [name, old] of this.surveys) if (at - old.at > SURVEY_LASTS_MS) this.surveys.delete(name);
    if (!this.surveys.has(namespace)) {
      const reply = await this.list(namespace, { limit: "1" });
      if (!reply.ok) return undefined;
      const { metadata, items } = reply.body;
      const token = orUndefined(() => JSON.parse(Buffer.from(metadata?.continue ?? "", "base64url").toString()));
      const isSeekable = this.maySeek && token?.start === `${items[0]?.metadata.name}\0`;
      this.surveys.set(namespace, {
        at,
        size: metadata?.remainingItemCount ?? 0,
        token: isSeekable ? token : undefined,
      });
    }
    return this.surveys.get(namespace);
  }

  private async seek(pod: Subject, survey: Survey): Promise<CoreV1Event[] | "use-selector" | undefined> {
    const prefix = `${pod.name}.`;
    const events: CoreV1Event[] = [];
    // A revision of -1 is what the server itself hands out to go on from the newest state.
    let token = Buffer.from(JSON.stringify({ ...survey.token, rv: -1, start: prefix })).toString("base64url");
    for (let page = 0; page < MAX_PAGES; page += 1) {
      const reply = await this.list(pod.namespace, { limit: PAGE, continue: token });
      if (!reply.ok && reply.status !== 400 && reply.status !== 410) return undefined;
      if (!reply.ok || (reply.body.items[0]?.metadata.name ?? prefix) < prefix) {
        survey.token = undefined;
        break;
      }
      const { items, metadata } = reply.body;
      events.push(...items.filter((event) => event.involvedObject.uid === pod.uid));
      token = metadata?.continue ?? "";
      if (!token || !items.at(-1)?.metadata.name?.startsWith(prefix)) return events;
    }
    return "use-selector";
  }
}
