import { expect, test } from "bun:test";
import { dueTimes } from "../../../agent/engines/due-times.ts";
import { captured } from "./captured.ts";
import { ask, cause, event, meta } from "./objects.ts";

const VALID = { schedules: ["0 3 * * *"], workflowSpec: { entrypoint: "main", templates: [{ name: "main" }] } };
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
  const cronworkflows = [{ metadata, spec: { ...VALID, ...spec }, status }];
  return (await ask("nightly", { cronworkflows, nowMs: ms("03-04T12:00") })).cause.reason;
}

test("a start is not missed if the schedule was suspended, edited since, or waiting for a run", async () => {
  const wrote = (fieldsV1) => [
    { time: iso("01-01T00:00"), fieldsV1: { "f:spec": { "f:schedules": {} } } },
    { time: iso("03-04T11:00"), fieldsV1 },
  ];
  expect(await reasonFor({})).toBe("ScheduleMissed");
  expect(await reasonFor({ suspend: true })).toBe("Suspended");
  expect(await reasonFor({}, wrote({ "f:spec": { "f:suspend": {} } }))).toBe("NotDue");
  expect(await reasonFor({}, wrote({ "f:metadata": {} }))).toBe("ScheduleMissed");
  expect(await reasonFor({ concurrencyPolicy: "Forbid" }, wrote({ "f:status": {} }))).toBe("NotDue");
});

/** A CronWorkflow that was made on 1 January and has never run. */
const askNew = (spec, { name = "nightly", when = "03-04T12:00", annotations = {}, status = {}, ...objects } = {}) => {
  const metadata = meta(name, undefined, { creationTimestamp: iso("01-01T00:00"), annotations });
  return ask(name, { cronworkflows: [{ metadata, spec: { ...VALID, ...spec }, status }], nowMs: ms(when), ...objects });
};
const calling = (step) => ({ workflowSpec: { entrypoint: "main", templates: [{ name: "main", steps: [[step]] }] } });
const BEFORE_DUE = { when: "01-01T01:00" };

test.each([
  [{ schedules: ["0 0 3 * * *"] }, "must have 5 fields, and has 6"],
  [{ schedules: ["0 3 * * *", "0 3 * * 7"] }, "day of the week"],
  [{ schedules: ["0 3 L * *"] }, "day of the month"],
  [{ schedules: ["0 22-2 * * *"] }, "hour"],
  [{ schedules: ["*/0 * * * *"] }, "minute"],
  [{ schedules: ["@every 1 hour"] }, "start with @"],
  [{ schedules: [] }, "has 0"],
  [{ schedule: "@daily" }, "beside spec.schedules"],
  [{ timezone: "Mars/Olympus" }, "spec.timezone"],
  [{ concurrencyPolicy: "forbid" }, "spec.concurrencyPolicy"],
  [{ startingDeadlineSeconds: -1 }, "negative"],
  [{ workflowSpec: {} }, "entrypoint must be set"],
  [calling({ template: "lod" }), 'no template named "lod"'],
])("a CronWorkflow with %j is invalid, even before it is due", async (spec, words) => {
  expect(await askNew(spec, BEFORE_DUE)).toMatchObject({ verdict: "stuck", cause: cause("InvalidDefinition", words) });
});

test.each([
  { schedules: ["5/30 1-5,22 ? JAN-mar mon-FRI", "@every 1h30m", "CRON_TZ=Asia/Tokyo @daily"], timezone: "Local" },
  { workflowSpec: { workflowTemplateRef: { name: "etl" } } },
  calling({ template: "{{inputs.parameters.which}}" }),
])("a CronWorkflow with %j is valid", async (spec) => {
  expect((await askNew(spec, { when: "01-01T00:00" })).cause.reason).toBe("NotDue");
});

test("a name that is too long and a field that Argo cannot read are named, unless a start shows that it accepts them", async () => {
  expect((await askNew({}, { name: "n".repeat(53) })).cause).toMatchObject(cause("InvalidDefinition", "52"));
  const events = [event("CronWorkflow/nightly", "Malformed", "cannot unmarshal string into Go struct field")];
  expect((await askNew({}, { events })).cause).toMatchObject(cause("InvalidDefinition", "type", "cannot unmarshal"));
  const outdated = [{ ...events[0], involvedObject: { ...events[0].involvedObject, resourceVersion: "1" } }];
  expect((await askNew({}, { events: outdated, ...BEFORE_DUE })).cause.reason).toBe("NotDue");
  const status = { lastScheduledTime: iso("03-04T03:00") };
  expect((await askNew({ workflowSpec: {} }, { events, status })).cause.reason).toBe("NotDue");
});

test("an overdue CronWorkflow's missing template is its cause, and one that may not be listed is not taken for missing", async () => {
  const spec = { workflowSpec: { workflowTemplateRef: { name: "etl" } } };
  const etl = [{ metadata: { name: "etl" } }];
  const neverTried = cause("ScheduleMissed", "never tried");
  expect((await askNew(spec)).cause).toMatchObject(cause("DefinitionMissing", '"etl"'));
  expect((await askNew(spec, { workflowtemplates: etl })).cause).toMatchObject(neverTried);
  expect((await askNew(spec, { workflowtemplates: 403 })).cause).toMatchObject(neverTried);
  const global = calling({ templateRef: { name: "etl", clusterScope: true } });
  expect((await askNew(global, { workflowtemplates: etl })).cause.summary).toContain("ClusterWorkflowTemplate");
  const clusterworkflowtemplates = [{ metadata: { name: "etl", namespace: undefined } }];
  expect((await askNew(global, { clusterworkflowtemplates })).cause).toMatchObject(neverTried);
});

test("with `when`, starts that were left out are counted, and are trouble only if Argo has never tried one", async () => {
  const spec = { when: "false" };
  const annotations = { "cronworkflows.argoproj.io/last-used-schedule": "0 3 * * *" };
  const skipped = { trouble: false, cause: cause("ScheduleSkipped", "when", "starts were left out") };
  expect(await askNew(spec, { annotations })).toMatchObject(skipped);
  expect(await askNew(spec)).toMatchObject({ trouble: true, cause: cause("ScheduleMissed", "never tried") });
  expect((await askNew(spec, BEFORE_DUE)).cause.reason).toBe("NotDue");
  const stopped = { trouble: false, cause: cause("Suspended", "stopStrategy") };
  expect(await askNew({}, { status: { phase: "Stopped" } })).toMatchObject(stopped);
});

test("Argo's startingDeadlineSeconds drops no start, so it is never blamed", async () => {
  const status = { lastScheduledTime: iso("03-01T03:00") };
  const { cause: found } = await askNew({ startingDeadlineSeconds: 0 }, { status });
  expect(found).toMatchObject({ reason: "ScheduleMissed", class: "infrastructure" });
  expect(found.summary + found.fix).not.toContain("startingDeadlineSeconds");
  expect((await askNew({ startingDeadlineSeconds: 0 })).cause).toMatchObject(cause("ScheduleMissed", "never tried"));
});

test("an edit after Argo's error puts it in doubt, until a start has been due", async () => {
  const askEdited = (edited, when, spec = {}, fields = { "f:spec": { "f:workflowSpec": {} } }) => {
    const managedFields = [
      { time: iso("01-01T00:00"), fieldsV1: { "f:spec": { "f:schedules": {} } } },
      { time: iso("03-04T03:00"), fieldsV1: { "f:status": {} } },
      { time: iso(edited), fieldsV1: fields },
    ];
    const metadata = meta("nightly", undefined, { creationTimestamp: iso("01-01T00:00"), managedFields });
    const conditions = [{ type: "SpecError", status: "True", message: "template etl not found" }];
    const status = { lastScheduledTime: iso("03-01T03:00"), conditions };
    return ask("nightly", { cronworkflows: [{ metadata, spec: { ...VALID, ...spec }, status }], nowMs: ms(when) });
  };
  const failed = { verdict: "stuck", cause: cause("SubmissionFailed", "etl") };
  expect(await askEdited("03-04T09:00", "03-04T12:00")).toMatchObject({
    trouble: false,
    cause: cause("NotDue", "", "edited since"),
  });
  expect(await askEdited("03-04T09:00", "03-05T04:00")).toMatchObject(failed);
  expect(await askEdited("03-03T09:00", "03-04T12:00")).toMatchObject(failed);
  expect(await askEdited("03-04T09:00", "03-04T12:00", {}, { "f:metadata": {} })).toMatchObject(failed);
  const stillWrong = await askEdited("03-04T09:00", "03-04T12:00", calling({ template: "lod" }));
  expect(stillWrong).toMatchObject({ verdict: "stuck", cause: cause("InvalidDefinition", "lod") });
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
