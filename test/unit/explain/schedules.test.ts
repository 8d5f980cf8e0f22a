import { expect, test } from "bun:test";
import { dueTimes } from "../../../agent/engines/due-times.ts";
import { captured } from "./captured.ts";
import { ask, cause, meta } from "./objects.ts";

const MINUTE = 60_000;
const ms = (time) => Date.parse(`2027-${time}Z`);
const iso = (time) => new Date(ms(time)).toISOString();

test.each([
  ["schedule/cron-forbid", "jobTemplate.spec.activeDeadlineSeconds"],
  ["schedule/cwf-forbid", "workflowSpec.activeDeadlineSeconds"],
])("%s is stuck from its second skipped start, and until then runs with a note", async (fixture, field) => {
  const askLater = async (laterMs) => ask(fixture.split("/")[1], await captured(fixture, laterMs));
  expect(await askLater(14 * MINUTE)).toMatchObject({
    verdict: "stuck",
    cause: { ...cause("ScheduleBlocked", "Forbid", "16 starts were skipped"), fix: expect.stringContaining(field) },
  });
  expect(await askLater(-25_000)).toMatchObject({ trouble: false, notes: [cause("ScheduleBlocked")] });
  expect(await askLater(-2 * MINUTE)).toMatchObject({ trouble: false, notes: [] });
});

test("a CronJob whose deadline drops every start is stuck, with their number", async () => {
  expect(await ask("digest", await captured("schedule/digest"))).toMatchObject({
    verdict: "stuck",
    cause: { ...cause("ScheduleMissed", "startingDeadlineSeconds of 0", "3 starts were missed"), class: "definition" },
  });
});

/** A daily schedule whose last run was on 1 March, asked on 4 March. */
async function reasonFor(spec, managedFields?) {
  const metadata = meta("nightly", undefined, { creationTimestamp: iso("01-01T00:00"), managedFields });
  const status = { lastScheduledTime: iso("03-01T03:00") };
  const cronworkflows = [{ metadata, spec: { schedules: ["0 3 * * *"], ...spec }, status }];
  return (await ask("nightly", { cronworkflows, nowMs: ms("03-04T12:00") })).cause.reason;
}

test("a start is not missed if the schedule was suspended, edited since, conditional, or waiting for a run", async () => {
  const wrote = (fieldsV1) => [
    { time: iso("01-01T00:00"), fieldsV1: { "f:spec": { "f:schedules": {} } } },
    { time: iso("03-04T11:00"), fieldsV1 },
  ];
  expect(await reasonFor({})).toBe("ScheduleMissed");
  expect(await reasonFor({ suspend: true })).toBe("Suspended");
  expect(await reasonFor({ when: "false" })).toBe("NotDue");
  expect(await reasonFor({}, wrote({ "f:spec": { "f:suspend": {} } }))).toBe("NotDue");
  expect(await reasonFor({}, wrote({ "f:metadata": {} }))).toBe("ScheduleMissed");
  expect(await reasonFor({ concurrencyPolicy: "Forbid" }, wrote({ "f:status": {} }))).toBe("NotDue");
});

const due = (schedule, last, until, timeZone?) =>
  dueTimes({ schedules: [schedule].flat(), timeZone, lastStartMs: ms(last) }, ms(last), ms(until), 9).map((each) =>
    new Date(each).toISOString().slice(5, 16),
  );

test("due times follow the time zone, and leave out an hour that summer time skips", () => {
  expect(due("30 2 * * *", "03-27T01:30", "03-29T12:00", "Europe/Berlin")).toEqual(["03-29T00:30"]);
  expect(due("CRON_TZ=Asia/Tokyo 0 9 * * *", "03-01T00:00", "03-02T12:00")).toEqual(["03-02T00:00"]);
});

test("with no time zone, the last start shows the controller's", () => {
  expect(due("0 3 * * *", "03-01T01:00", "03-01T23:00")).toEqual([]);
  expect(due("0 3 * * *", "03-01T01:00", "03-02T23:00")).toEqual(["03-02T01:00"]);
  const neverRun = (until) => dueTimes({ schedules: ["0 3 * * *"] }, ms("03-01T00:00"), ms(until), 9).length;
  expect([neverRun("03-01T12:00"), neverRun("03-02T00:00")]).toEqual([0, 1]);
});

test("the controllers' dialect is read, and what cannot be read is never overdue", () => {
  expect(due("@every 90m", "03-01T00:00", "03-01T03:10", "UTC")).toEqual(["03-01T01:30", "03-01T03:00"]);
  expect(due(["5/30 * ? * *", "35 0 * * *"], "03-01T00:05", "03-01T01:10")).toEqual(["03-01T00:35", "03-01T01:05"]);
  expect(due("soon", "03-01T00:00", "04-01T00:00")).toEqual([]);
  expect(due("@daily", "03-01T00:00", "04-01T00:00", "Mars/Olympus")).toEqual([]);
});
