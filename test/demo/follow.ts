import { COMPONENT, EVENT_KIND_ANNOTATION } from "../../proto/names.ts";
import type { Json } from "../harness/api.ts";
import type { Scene } from "../harness/scene.ts";
import { defaultTimeoutMs } from "../harness/wait.ts";
import { rowOf } from "./runs.ts";
import type { Screen } from "./screen.ts";

/** Shows these Jobs' progress and the agent's Events on their pods, until all have ended. */
export async function follow(t: Scene, names: string[], screen: Screen): Promise<void> {
  const start = performance.now();
  const shown = new Set<string>();
  const isNew = ({ metadata }: Json): boolean => !shown.has(metadata.uid);
  for (;;) {
    const pods = await t.api.list("Pod");
    const events = await t.api.list("Event", { fieldSelector: `involvedObject.kind=Pod,source=${COMPONENT}` });
    const elapsedMs = performance.now() - start;
    events.sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
    for (const { metadata, involvedObject, message } of events.filter(isNew)) {
      shown.add(metadata.uid);
      const name = names.find((job) => involvedObject.name.startsWith(`${job}-`));
      const kind = metadata.annotations[EVENT_KIND_ANNOTATION];
      if (name && kind !== "usage") screen.event(elapsedMs, name, kind, message);
    }
    const rows = names.map((name) => rowOf(name, pods));
    const late = rows.filter(({ hasEnded }) => !hasEnded);
    if (late.length === 0) return screen.lastBoard(rows);
    screen.board(elapsedMs, rows);
    if (elapsedMs > defaultTimeoutMs) throw new Error(late.map(({ name, state }) => `${name} is ${state}`).join("; "));
    await Bun.sleep(500);
  }
}
