import { expect, test } from "bun:test";
import { systemClock } from "../../../agent/base/clock.ts";
import { failureOf } from "../../../agent/kube/reply.ts";
import { sweep } from "../../../agent/node/actions/sweep.ts";
import { type Json, stepwarden, tryRun } from "../../harness/index.ts";

const serverTime = Date.parse("2020-01-01T12:00:00Z");
const impatient = { ...systemClock, after: (_ms: number, callback: () => void) => systemClock.after(0, callback) };
const held = (name: string, deletionTimestamp = "2020-01-01T11:59:00Z") => ({
  metadata: { name, namespace: "ci", uid: name, deletionTimestamp, finalizers: ["stepwarden/hold"] },
});

/** `statuses` are the answers to a pod's patches, the last of them for good. */
function server(pages: (Json[] | null)[], statuses: Record<string, number[]> = {}): Json {
  const send = async ({ verb, name, query }: Json, read: Json) => {
    const page = Number(query?.continue);
    const metadata = { continue: page + 1 < pages.length ? String(page + 1) : "" };
    if (verb === "list") return { ok: true, body: await read(Response.json({ items: pages[page], metadata })) };
    const answers = statuses[name] ?? [200];
    const status = (answers.length > 1 ? answers.shift() : answers[0]) as number;
    return status === 200 ? { ok: true } : failureOf(status, undefined);
  };
  return { send, serverTime };
}

test("every page is read, and the server's clock says what is overdue", async () => {
  const api = server([[held("a"), held("early", "2020-01-01T11:59:01Z")], null, [held("b")]]);
  const swept = await sweep(api, impatient, { namespaces: [], afterMs: 60_000 });
  expect(swept).toEqual({ released: ["ci/a", "ci/b"], kept: 1, errors: [] });
});

test("a passing failure is tried again, a lasting one is named, and a pod that has gone is none", async () => {
  const statuses = { busy: [429, 500, 200], down: [503], gone: [404] };
  const swept = await sweep(server([Object.keys(statuses).map((name) => held(name))], statuses), impatient, {
    namespaces: [],
  });
  expect(swept).toEqual({ released: ["ci/busy"], kept: 0, errors: ["cannot release ci/down: status 503"] });
});

test.each([
  ["--after=60", "--after takes a duration with a unit"],
  ["--namespace=a,,b", '"" is no name'],
  ["--kubeconfig=absent.yaml", "absent.yaml does not exist"],
])("sweep %s is refused", async (flag, why) => {
  const result = await tryRun([...stepwarden, "sweep", flag]);
  expect(result).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(why) });
});
