import * as v from "valibot";
import { LEASES, type RecorderLease } from "../../proto/history.ts";
import { NOTIFY_STATUS_ANNOTATION, NOTIFY_TEST_ANNOTATION, type NotifyStatus } from "../../proto/notify.ts";
import { parseAnnotation } from "../base/annotation.ts";
import { type Check, failure, ok, warning } from "../base/check.ts";
import { type Clock, SECOND, sleep } from "../base/clock.ts";
import { clean, plural, quoted } from "../base/text.ts";
import { formatRoughly } from "../base/units.ts";
import type { Api } from "../kube/api.ts";
import type { Reply } from "../kube/reply.ts";

/** `doctor`'s checks of the routes. Only the recorder knows them, and it tells of them on its Lease. */

const NAME = "notify";
const MEND = "check the receiver, its URL, any NetworkPolicy, and HTTPS_PROXY in the chart's recorder.extraEnv";
/** The recorder looks at its Lease every 5 s, and gives a receiver 10 s. */
const TEST_MS = 40 * SECOND;
/** A recorder that has just started tells of its routes within this time. */
const STATUS_MS = 12 * SECOND;

const text = v.optional(v.string());
const schema = v.object({
  receivers: v.array(
    v.object({ name: v.string(), queued: v.number(), problem: text, sentAt: text, testProblem: text }),
  ),
  ...{ tested: text, problem: text, unwatched: v.optional(v.array(v.string())) },
});

function readStatus({ metadata }: RecorderLease): NotifyStatus | undefined {
  return parseAnnotation(schema, metadata.annotations?.[NOTIFY_STATUS_ANNOTATION]);
}

export function checkRoutes(lease: RecorderLease, nowMs: number): Check[] {
  const { receivers = [], unwatched = [], problem: unstored } = readStatus(lease) ?? {};
  const checks = receivers.map(({ name, queued, problem, sentAt }) => {
    const sent = sentAt ? `last took a message ${formatRoughly(nowMs - Date.parse(sentAt))} ago` : "has a URL";
    const lost = `its messages, after a day; ${plural(queued, "message waits", "messages wait")}`;
    return problem ? warning(NAME, clean(`${name}: ${problem}`, 500), lost, MEND) : ok(NAME, clean(`${name} ${sent}`));
  });
  if (unwatched.length > 0) {
    const detail = clean(`a route names ${quoted(unwatched)}, which the recorder does not watch`, 500);
    checks.push(warning(NAME, detail, "messages from there", "correct the route, namespaces or excludeNamespaces"));
  }
  const lost = "what was sent and what waits, at the recorder's next restart";
  return unstored
    ? [...checks, warning(NAME, clean(unstored, 500), lost, "allow create, get and patch on it")]
    : checks;
}

/** Has the recorder send each receiver a test message. That takes the right to patch its Lease, which no agent has. */
export async function sendTest(
  api: Pick<Api, "send">,
  clock: Clock,
  { namespace, name }: { namespace?: string; name?: string },
): Promise<Check[]> {
  const unsent = (why: string, mend: string): Check[] => [failure(NAME, `no test was sent: ${why}`, "the test", mend)];
  if (!name) return unsent("no recorder was installed with this agent", "give --node, and leave history.enabled on");
  const call = { resource: LEASES, namespace, name };
  const word = crypto.randomUUID();
  const ask = (value: string | null): Promise<Reply> =>
    api.send({ ...call, verb: "patch", body: { metadata: { annotations: { [NOTIFY_TEST_ANNOTATION]: value } } } });
  const asked = await ask(word);
  if (!asked.ok)
    return unsent(asked.message, `run doctor --node NODE --send-test as a user who may patch Lease ${name}`);
  let status: NotifyStatus | undefined;
  for (const startMs = clock.now(); clock.now() - startMs < (status ? TEST_MS : STATUS_MS); ) {
    await sleep(clock, SECOND);
    const read = await api.send<RecorderLease>({ ...call, verb: "get" });
    if (read.ok) status = readStatus(read.body);
    if (status?.tested !== word) continue;
    return status.receivers.map(({ name, testProblem }) =>
      testProblem
        ? failure(NAME, clean(`${name} did not take the test message: ${testProblem}`, 500), "its messages", MEND)
        : ok(NAME, clean(`${name} took the test message`)),
    );
  }
  await ask(null);
  return status
    ? unsent("the recorder does not answer", "see its pod and its log")
    : unsent("the recorder has no route", "add one to config.notify");
}
