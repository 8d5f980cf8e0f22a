import { expect, test } from "bun:test";
import { MINUTE } from "../../../agent/base/clock.ts";
import { containerFailed } from "../../../agent/model/causes/exits.ts";
import { nodeSilent, readPullFailure } from "../../../agent/model/causes/pod.ts";
import { POD } from "../../../agent/model/kinds.ts";
import { noticeEnding } from "../../../agent/recorder/notify/notice.ts";
import { LONGEST_QUEUE, newOutboxState, Outbox } from "../../../agent/recorder/notify/outbox.ts";
import { LARGEST_PACKED, StateLease } from "../../../agent/recorder/notify/state-lease.ts";
import { NOTIFY_STATE_ANNOTATION } from "../../../proto/notify.ts";
import { VirtualClock } from "../virtual-clock.ts";

const START_MS = Date.UTC(2030, 0, 1);
const word = (n) => `t${n}x`.replace(/\d/g, (digit) => "aeiouyaeio"[digit] + "bcdfghjklm"[digit]);

/** An outbox whose receiver takes each message at once, unless it is down. */
function rig({ isDown = false } = {}) {
  const outbox = new Outbox(newOutboxState(START_MS));
  const sent = [];
  let [nowMs, runs] = [START_MS, 0];
  const deliver = () => {
    for (const { message } of isDown ? [] : outbox.state.queue) {
      sent.push({ ...message, minute: (nowMs - START_MS) / MINUTE });
      outbox.settle(message, true);
    }
  };
  return {
    outbox,
    sent,
    end(template, cause?, namespace = "ci", names = []) {
      const time = new Date(nowMs).toISOString();
      const name = `run-${runs++}`;
      const record = { spec: { template, startedAt: time, finishedAt: time } };
      const answer = { verdict: cause ? "failed" : "succeeded", cause, notes: [] };
      outbox.note(
        noticeEnding({ kind: POD, namespace, name }, name, { record, answer, finding: cause, names }),
        true,
        nowMs,
      );
      deliver();
    },
    pass(minutes) {
      for (let minute = 0; minute < minutes; minute++) {
        nowMs += MINUTE;
        outbox.advance(nowMs);
        deliver();
      }
    },
  };
}

const exit = (code) => containerFailed("main", false, code);
const total = (messages) => messages.reduce((sum, { runs = 1 }) => sum + runs, 0);

test("a template that fails each minute gives ever rarer digests, and one that fails each night a message each", () => {
  const { end, pass, sent } = rig();
  for (let minute = 0; minute < 240; minute++) {
    end("etl", exit(1));
    pass(1);
  }
  expect(sent.map(({ event, minute }) => `${event} ${minute}`).join()).toBe(
    "failed 0,digest 2,digest 17,digest 47,digest 107,digest 167,digest 227",
  );
  pass(1200);
  expect(total(sent)).toBe(240);
  end("etl", exit(1));
  expect(sent.at(-1).event).toBe("failed");
});

test("a template that flaps recovers twice, and then only once it has stayed well", () => {
  const { end, pass, sent } = rig();
  for (let minute = 0; minute < 60; minute++) {
    end("etl", minute % 2 ? undefined : exit(1));
    pass(1);
  }
  const events = () => sent.map(({ event }) => event).join();
  expect(events()).toMatch(/^(failed,recovered,){2}failed(,digest){1,3}$/);
  pass(60);
  expect(events()).toMatch(/^(failed,recovered,){2}failed(,digest){1,4},recovered$/);
});

test("one fault of the cluster is one message, however many templates and namespaces it hits", () => {
  const { end, pass, sent } = rig();
  for (let n = 0; n < 500; n++) end(word(n), nodeSilent("n1"), `team-${n % 50}`);
  pass(2);
  expect(sent).toMatchObject([{ event: "failed" }, { event: "digest", runs: 499, groups: { length: 10 } }]);
});

test("a namespace's flood of different failures is capped, and another namespace is still heard at once", () => {
  const { end, pass, sent } = rig();
  for (let n = 0; n < 500; n++) end(word(n), exit(1 + (n % 100)));
  end("etl", exit(1), "quiet");
  expect(sent).toHaveLength(31);
  expect(sent.at(-1).namespace).toBe("quiet");
  pass(2);
  expect(total(sent)).toBe(501);
});

test("while the receiver is down the queue is bounded, and the digest counts the rest", () => {
  const { end, pass, outbox } = rig({ isDown: true });
  for (let n = 0; n < 300; n++) {
    end(word(n), exit(1));
    pass(2);
  }
  const { queue, held } = outbox.state;
  expect(queue).toHaveLength(LONGEST_QUEUE);
  expect(total([...queue.map(({ message }) => message), held])).toBe(300);
});

test("what is stored fits a Lease, and messages are the last to go", async () => {
  const bodies = [];
  const api = { send: async ({ body }) => bodies.push(body) && { ok: true } };
  const options = { api, clock: new VirtualClock(), leaseName: { name: "recorder" }, mayWrite: () => true };
  const lease = new StateLease(options);
  const { end, outbox } = rig({ isDown: true });
  for (let n = 0; n < 8000; n++) end(crypto.randomUUID(), exit(1), `team-${n}`);
  lease.outboxes = { a: outbox.state };
  lease.touch();
  await lease.save();
  expect(bodies[0].metadata.annotations[NOTIFY_STATE_ANNOTATION].length).toBeWithin(1000, LARGEST_PACKED);
  expect(Object.keys(outbox.state.troubles).length).toBeLessThan(8000);
  expect(outbox.state.queue).toHaveLength(LONGEST_QUEUE);
});

test("one namespace's many causes leave room in a digest for another's", () => {
  const { end, pass, sent } = rig();
  for (let code = 1; code < 60; code++) end("etl", containerFailed("main", false, code), "noisy");
  for (const _ of [1, 2]) end("etl", containerFailed("main", false, 1), "quiet");
  pass(6);
  const { runs, groups } = sent.at(-1);
  expect([runs, groups.length]).toEqual([30, 10]);
  expect(groups.at(-1)).toMatchObject({ namespace: "quiet", runs: 1 });
});

test("a registry that is down for 500 images gives one message, which names its image, and one group", () => {
  const { end, pass, sent } = rig();
  for (let n = 0; n < 500; n++)
    end("build", readPullFailure("dial tcp", "a step", `app:${n}`), "ci", [["image", `app:${n}`]]);
  pass(6);
  expect(sent).toMatchObject([{ cause: { summary: expect.stringContaining('"app:0"') } }, { groups: [{ runs: 499 }] }]);
  expect(JSON.stringify(sent[1])).not.toContain("app:");
});
