import { expect, test } from "bun:test";
import { Alarm, sleep } from "../../agent/base/clock.ts";
import { VirtualClock } from "./virtual-clock.ts";

test("virtual timers ring in order, each at its own time, unless cancelled", () => {
  const clock = new VirtualClock();
  const rung = [];
  const note = (name) => () => rung.push(`${name}@${clock.now()}`);
  clock.after(20, note("b"));
  clock.after(20, note("c"));
  clock.after(10, () => clock.after(5, note("a")));
  clock.after(12, note("cancelled"))();
  clock.after(31, note("late"));
  clock.advance(30);
  expect(rung).toEqual(["a@15", "b@20", "c@20"]);
  expect([clock.now(), clock.pending]).toEqual([30, 1]);
});

test("a sleep ends after its delay, or when its signal aborts", async () => {
  const clock = new VirtualClock();
  const stop = new AbortController();
  const woken = [];
  const sleeper = (async () => {
    while (!stop.signal.aborted) woken.push(await sleep(clock, 100, stop.signal).then(() => clock.now()));
  })();
  await clock.advanceAsync(250);
  stop.abort();
  await sleeper;
  expect(woken).toEqual([100, 200, 250]);
  expect(clock.pending).toBe(0);
});

test("an alarm rings once, at the time last set; `by` only brings it forward", () => {
  const clock = new VirtualClock();
  const rung = [];
  const alarm = new Alarm(clock, () => rung.push(clock.now()));
  alarm.set(10);
  alarm.set(50);
  alarm.by(70);
  alarm.by(40);
  clock.advance(100);
  alarm.set(110);
  alarm.set(Infinity);
  clock.advance(100);
  expect(rung).toEqual([40]);
});
