import { expect } from "bun:test";
import { startReceiver } from "../harness/receiver.ts";
import { startRecorder } from "../harness/recorder.ts";
import { eventually } from "../harness/wait.ts";
import { type Side, tally } from "./case.ts";

/** Long enough for a digest to follow the last failure. */
const DELIVERY_MS = 70_000;

/**
 * Starts a recorder with a route. Once `runs` runs have ended, the function that it gives asserts that nothing was sent
 * but the failures of those named, which exit 3 on purpose.
 */
export async function watchNotifications({ cluster, namespace, withAgent, note }: Side) {
  if (!withAgent) return async () => {};
  const receiver = await startReceiver(cluster.node);
  const recorder = await startRecorder(cluster, namespace, { notify: [{ webhook: { url: `${receiver.url}/all` } }] });
  return async (runs: number, failed: string[]) => {
    await eventually(() => recorder.logs("run").length === runs, { what: "every run's record" });
    await receiver.next("/all", Boolean);
    await Bun.sleep(DELIVERY_MS);
    await Promise.all([recorder.kill(), receiver.stop()]);
    const messages = receiver.at("/all");
    note(`notifications: ${tally(messages.map(({ event }) => event))}`);
    for (const { event, cause, name, examples = [name] } of messages.flatMap((each) => each.groups ?? each)) {
      expect({ event, cause }).toMatchObject({
        event: "failed",
        cause: { summary: expect.stringContaining("exited 3") },
      });
      expect(failed).toEqual(expect.arrayContaining(examples));
    }
    expect(messages.reduce((sum, { runs = 1 }) => sum + runs, 0)).toBeLessThanOrEqual(failed.length);
  };
}
