import { expect, test } from "bun:test";
import { PodEvents } from "../../../agent/node/sinks/event/pod-events.ts";
import { fakeSinks, stateOf } from "./fake-sinks.ts";

/** Gives the finding each cause in turn, and returns those that were announced. */
async function announce(reason, reported, causes) {
  const { sinks, clock, calls } = fakeSinks();
  const state = stateOf("p");
  const events = new PodEvents(sinks, state, reported);
  for (const cause of causes) {
    state.tracked.set(reason, { reason, finding: { reason, cause, message: cause ?? "none" } });
    events.review();
    await clock.advanceAsync(5000);
  }
  return calls.map(({ body }) => body.message);
}

test.each(["VolumeStuck", "ContainerNotStarted"])(
  "%s is not announced again only because an upgrade names its cause",
  async (reason) => {
    const causes = [undefined, "missing-secret", "missing-key"];
    expect(await announce(reason, [`event:pod:found/${reason}/1/`], causes)).toEqual(["missing-key"]);
    expect(await announce(reason, [], causes)).toEqual(["none", "missing-secret", "missing-key"]);
  },
);
