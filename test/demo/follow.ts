import { COMPONENT, EVENT_KIND_ANNOTATION } from "../../proto/names.ts";
import type { Scene } from "../harness/scene.ts";
import type { Screen } from "./screen.ts";
import type { Step } from "./steps.ts";

const patienceMs = 180_000;

/** Shows the agent's Events and each step's state, until every step has reached its end. */
export async function follow(t: Scene, steps: Step[], screen: Screen): Promise<void> {
  const start = performance.now();
  const told = new Set<string>();
  for (;;) {
    const rows = await Promise.all(steps.map(async ({ name, look }) => ({ name, ...(await look()) })));
    const events = await t.api.list("Event", { fieldSelector: `involvedObject.kind=Pod,source=${COMPONENT}` });
    const elapsedMs = performance.now() - start;
    events.sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
    for (const { metadata, involvedObject, message } of events.filter(({ metadata }) => !told.has(metadata.uid))) {
      told.add(metadata.uid);
      const step = steps.find(({ podPrefix }) => involvedObject.name.startsWith(podPrefix));
      screen.event(
        elapsedMs,
        step?.name ?? involvedObject.name,
        metadata.annotations?.[EVENT_KIND_ANNOTATION],
        message,
      );
    }
    screen.board(elapsedMs, rows);
    const late = rows.filter(({ done }) => !done);
    if (late.length === 0) return screen.keepBoard();
    if (elapsedMs > patienceMs) throw new Error(late.map(({ name, state }) => `${name} is still ${state}`).join("; "));
    await Bun.sleep(500);
  }
}
