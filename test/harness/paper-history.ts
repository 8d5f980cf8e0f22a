import { HistoryStore } from "../../agent/recorder/store/history-store.ts";
import { toRunRecord } from "../../agent/runs/run-record.ts";
import { LOG_ROOM_ANNOTATION } from "../../proto/history.ts";
import { parseConfig } from "./parse-config.ts";

const MI = 2 ** 20;
/** The size of the `managedFields` and the rest that a real server adds. */
const SERVER_BYTES = 1100;

const time = (ms) => new Date(ms).toISOString();

function merge(target, patch) {
  if (patch?.constructor !== Object) return patch;
  return {
    ...target,
    ...Object.fromEntries(Object.entries(patch).map(([key, value]) => [key, merge(target?.[key], value)])),
  };
}

/** The recorder's store, on an API server in memory whose time moves only when told. */
export class PaperHistory {
  serverTime: number;
  /** Of the three kinds together: now, and the most that they ever held. */
  bytes = 0;
  peakBytes = 0;
  writes = 0;
  gaps = [];
  /** Gives the status with which to answer a call, if any. A lost reply is 0, and the call takes effect. */
  refuse = (_call): number | undefined => undefined;
  store: HistoryStore;
  private readonly objects = {
    runrecords: new Map(),
    templaterecords: new Map(),
    steplogs: new Map(),
    leases: new Map(),
  };
  private serial = 0;
  private sinceMs: number;

  constructor(
    private readonly history: object = {},
    startMs = Date.UTC(2030, 0, 1),
  ) {
    this.serverTime = this.sinceMs = startMs;
  }

  /** Starts a recorder. The one before is forgotten, as after `kill -9`. */
  async start({ hasLostLease = false } = {}) {
    if (hasLostLease) this.sinceMs = this.serverTime;
    const coverage = () => {
      const [since, now] = [time(this.sinceMs), time(this.serverTime)];
      // A new Lease says nothing until it is renewed.
      const countedUntil = this.serverTime - this.sinceMs < 5000 ? time(0) : now;
      return { since, until: now, countedUntil, gaps: this.gaps };
    };
    const config = await parseConfig({ history: this.history });
    const leaseName = { namespace: "own", name: "recorder" };
    this.store = new HistoryStore({
      api: this,
      log: { write() {} },
      config,
      leaseName,
      mayWrite: () => true,
      coverage,
    });
    await this.store.start(new AbortController().signal);
    return this;
  }

  all(plural) {
    return [...this.objects[plural].values()].map(({ object }) => object);
  }

  /** The store works once a second. */
  async pass(seconds, everySeconds = 1) {
    for (let passed = 0; passed < seconds; passed += everySeconds) {
      this.serverTime += everySeconds * 1000;
      await this.store.tidy();
    }
  }

  /** A run that ends now, whose last step fails if there is a `reason`. */
  run(template, { namespace = "ci", reason = undefined, steps = 1, peakMi = 100 } = {}) {
    const serial = ++this.serial;
    const name = `${template}-${serial.toString(36).padStart(5, "0")}`;
    const owner = { kind: "Workflow", name, uid: crypto.randomUUID() };
    const summary = 'container "main" exited 1 (the program\'s own error).';
    const cause = reason && { reason, class: "step", key: reason, summary, details: [], fix: "Look at its log." };
    const attempts = Array.from({ length: steps }, (_, index) => {
      const noise = Bun.hash.crc32(`${serial} ${index}`);
      const [seconds, hasFailed] = [30 + (noise % 25), cause && index === steps - 1];
      const endedMs = this.serverTime - (steps - 1 - index) * 60_000;
      const peakBytes = peakMi * MI - (noise % 2500) * 4096;
      const resources = { requests: { memoryBytes: 512 * MI, cpuCores: 1 }, limits: { memoryBytes: 512 * MI } };
      const figures = { seconds, samples: seconds, peakBytes, peakWithCacheBytes: peakBytes + (noise % 999) * 4096 };
      const main = { name: "main", role: "main", ...figures, cpuSeconds: (noise % 20_000) / 1000, ...resources };
      const wait = {
        ...main,
        name: "wait",
        role: "helper",
        peakBytes: 20 * MI + (noise % 77) * 4096,
        cpuSeconds: 0.05,
      };
      const usage = {
        version: 1,
        containers: [main, wait],
        pod: {},
        template,
        step: `step-${index}`,
        owner,
        succeeded: !hasFailed,
      };
      const images = { main: `sha256:${new Bun.CryptoHasher("sha256").update(template).digest("hex")}` };
      return {
        ...{ name: usage.step, verdict: hasFailed ? "failed" : "succeeded", cause: hasFailed ? cause : undefined },
        ...{ since: time(endedMs), started: time(endedMs - seconds * 1000), findings: [], healed: [], usage },
        pod: {
          name: `${name}-${usage.step}-${noise}`,
          uid: crypto.randomUUID(),
          node: `node-${noise % 200}`,
          state: "deleted",
          images,
        },
      };
    });
    const answer = {
      ...{ kind: "Workflow", name, namespace, verdict: cause ? "failed" : "succeeded", trouble: !!cause, cause },
      ...{
        since: time(this.serverTime),
        recorded: time(this.serverTime),
        timing: { seconds: steps * 60 },
        steps: attempts,
      },
      ...{ history: [], notes: [], pods: [], nodes: [], warnings: [] },
    };
    const record = toRunRecord(answer, { uid: owner.uid, template, startedAt: time(this.serverTime - steps * 60_000) });
    return { record, answer, newSteps: attempts };
  }

  /** As an agent does. Returns whether there was room. */
  writeLog(template, namespace = "ci") {
    const [lease] = this.all("leases");
    const room = Number(lease?.metadata.annotations[LOG_ROOM_ANNOTATION] ?? 0);
    if (room === 0) return false;
    this.put(
      "leases",
      merge(lease, { metadata: { namespace: "own", annotations: { [LOG_ROOM_ANNOTATION]: String(room - 1) } } }),
    );
    const metadata = { name: `log-${++this.serial}`, namespace, labels: { "history.stepwarden/template": template } };
    this.put("steplogs", { metadata, spec: { log: "x".repeat(11_000) } });
    return true;
  }

  async send(call, read?) {
    const status = this.refuse(call);
    const reply = status ? undefined : await this.answer(call, read);
    return status === undefined && typeof reply === "object"
      ? { ok: true, status: 200, body: reply }
      : { ok: false, status: status ?? reply, message: "no", causes: [] };
  }

  private async answer({ verb, resource: { plural }, namespace, name, body, metadataOnly }, read) {
    if (verb === "list") {
      const items = this.all(plural).map((object) => (metadataOnly ? { metadata: object.metadata } : object));
      const chunks = [
        '{"metadata":{},"items":[',
        ...items.map((item, n) => (n ? "," : "") + JSON.stringify(item)),
        "]}",
      ];
      return read({ body: chunks.map((chunk) => Buffer.from(chunk)) });
    }
    const key = `${namespace}/${name ?? body.metadata.name}`;
    const found = this.objects[plural].get(key);
    this.writes += Number(verb !== "get");
    const sent = body && merge(JSON.parse(JSON.stringify(body)), { metadata: { namespace } });
    if (verb === "create") return found ? 409 : this.put(plural, sent);
    if (!found || verb === "get") return found?.object ?? 404;
    const { resourceVersion } = found.object.metadata;
    if (verb === "patch")
      return (sent.metadata.resourceVersion ?? resourceVersion) === resourceVersion
        ? this.put(plural, merge(found.object, sent))
        : 409;
    this.objects[plural].delete(key);
    this.bytes -= found.bytes;
    return {};
  }

  private put(plural, given) {
    const metadata = {
      creationTimestamp: time(this.serverTime),
      ...given.metadata,
      resourceVersion: String(++this.serial),
    };
    const object = { ...given, metadata };
    const key = `${metadata.namespace}/${metadata.name}`;
    const bytes = plural === "leases" ? 0 : JSON.stringify(object).length + SERVER_BYTES;
    this.bytes += bytes - (this.objects[plural].get(key)?.bytes ?? 0);
    this.peakBytes = Math.max(this.peakBytes, this.bytes);
    this.objects[plural].set(key, { object, bytes });
    return object;
  }
}
