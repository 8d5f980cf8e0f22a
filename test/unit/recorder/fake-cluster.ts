import { afterEach } from "bun:test";
import { Log } from "../../../agent/base/log.ts";
import { parseRoutedConfig } from "../../../agent/config/load.ts";
import { KINDS } from "../../../agent/engines/catalog.ts";
import { runRecorder } from "../../../agent/recorder/run-recorder.ts";
import { readRecordedAnswer } from "../../../agent/runs/run-record.ts";
import { COVERAGE_ANNOTATION } from "../../../proto/history.ts";
import { at } from "../explain/objects.ts";
import { VirtualClock } from "../virtual-clock.ts";

const SERVED = [...KINDS.map(({ resource }) => resource.plural), "events", "workflowtaskresults"];

function merge(target, patch) {
  if (patch?.constructor !== Object) return patch;
  const keys = [...new Set([...Object.keys(target ?? {}), ...Object.keys(patch)])].filter((key) => patch[key] !== null);
  return Object.fromEntries(keys.map((key) => [key, key in patch ? merge(target?.[key], patch[key]) : target[key]]));
}

/** An API server in memory, on virtual time, whose watches resume from a version as a real one's do. */
export class FakeCluster {
  readonly clock: VirtualClock;
  readonly uninstalled = new Set();
  readonly goneNamespaces = new Set();
  /** Gives the status with which to refuse a request, if any. */
  refuse = (_request): number | undefined => undefined;
  readonly requests = [];
  /** What every recorder has logged. */
  readonly lines = [];
  /** What every recorder has posted to a receiver, and how those answer. */
  readonly posts = [];
  receive = (_url, _request): Response | Promise<Response> => new Response("ok");
  readonly endingNamespaces = new Set();
  /** The UID of the recorder's account. */
  account = "first";
  private readonly objects = new Map();
  private readonly changes = [];
  private readonly watches = new Set();
  private compactedAt = 0;
  private readonly recorders = [];

  constructor(epochMs = Date.parse(at(0))) {
    this.clock = new VirtualClock(epochMs);
  }

  /** The time so many seconds from now. */
  time(seconds = 0) {
    return new Date(this.clock.wall() + seconds * 1000).toISOString();
  }

  pass(seconds) {
    return this.clock.advanceAsync(seconds * 1000);
  }

  all(plural) {
    return [...this.objects].flatMap(([key, object]) => (key.startsWith(`${plural}/`) ? object : []));
  }

  put(plural, object) {
    const metadata = { namespace: "ci", uid: crypto.randomUUID(), creationTimestamp: this.time(), ...object.metadata };
    metadata.name ??= metadata.uid;
    return this.change(plural, "MODIFIED", { ...object, metadata });
  }

  remove(plural, name, namespace = "ci") {
    return this.change(plural, "DELETED", this.objects.get(`${plural}/${namespace}/${name}`));
  }

  /** Ends every watch. None can resume. */
  restart() {
    this.compactedAt = this.changes.push({});
    for (const { stream } of this.watches) stream.error(new Error("reset"));
    this.watches.clear();
  }

  records() {
    return this.all("runrecords").map((record) => ({ ...record, answer: readRecordedAnswer(record) }));
  }

  /** The runs that have been counted, in order. */
  counted() {
    return this.lines.filter(({ msg }) => msg === "run").map(({ name, verdict }) => `${name} ${verdict}`);
  }

  coverage() {
    return JSON.parse(this.all("leases")[0].metadata.annotations[COVERAGE_ANNOTATION]);
  }

  async startRecorder(config = {}, identity = "a") {
    const abort = new AbortController();
    const state = { isCut: false };
    const output = { write: (line) => void (state.isCut || this.lines.push({ ...JSON.parse(line), identity })) };
    const fetch = async (url, request) => {
      if (state.isCut) throw new Error("cut off");
      return this.answer(new URL(url), request, state);
    };
    const post = async (url, request) => {
      if (state.isCut) throw new Error("cut off");
      this.posts.push({ url, atMs: this.clock.wall(), ...JSON.parse(request.body) });
      return this.receive(url, request);
    };
    const access = { server: "https://api", fetch, credentials: async () => ({ headers: {}, tls: {} }) };
    const lease = { namespace: "own", name: "recorder", identity };
    const settings = { ...(await parseRoutedConfig(config)), lease, listen: "127.0.0.1:0" };
    const { clock } = this;
    const ended = runRecorder(
      settings,
      { access, clock, fetch: post, log: new Log(clock, { level: "info", output }) },
      abort.signal,
    );
    const recorder = {
      ended,
      /** Cuts it off from the server, or with false joins it again. */
      cut: (isCut = true) => {
        state.isCut = isCut;
        for (const watch of this.watches)
          if (watch.state === state && this.watches.delete(watch)) watch.stream.error(new Error("cut off"));
      },
      kill() {
        recorder.cut();
        abort.abort();
      },
      stop: () => abort.abort(),
    };
    this.recorders.push(recorder);
    ended.catch(() => {});
    await this.pass(1);
    return recorder;
  }

  async close() {
    for (const recorder of this.recorders) recorder.kill();
    await this.pass(10);
  }

  private change(plural, type, given) {
    const object = structuredClone({
      ...given,
      metadata: { ...given.metadata, resourceVersion: String(this.changes.length + 1) },
    });
    const key = `${plural}/${object.metadata.namespace}/${object.metadata.name}`;
    if (type === "DELETED") this.objects.delete(key);
    else this.objects.set(key, object);
    this.changes.push({ plural, type, object });
    for (const watch of this.watches) watch.offer({ plural, type, object });
    return object;
  }

  private answer({ pathname, searchParams }, { method, body, signal }, state) {
    const [, namespace, plural, name] = /^\/(?:api|apis\/[^/]+)\/[^/]+\/(?:namespaces\/([^/]+)\/)?([^/]*)\/?(.*)$/.exec(
      pathname,
    );
    const failure = (status, subject?) => Response.json({ message: "no", details: { name: subject } }, { status });
    const request = { method, plural, namespace, name, isWatch: searchParams.has("watch") };
    this.requests.push(request);
    const refusal = this.refuse(request) ?? (this.uninstalled.has(plural) ? 404 : undefined);
    if (refusal) return failure(refusal);
    if (method === "POST" && this.goneNamespaces.has(namespace))
      return Response.json({ message: `namespaces "${namespace}" not found` }, { status: 404 });
    if (plural === "selfsubjectreviews") return Response.json({ status: { userInfo: { uid: this.account } } });
    if (plural === "namespaces")
      return Response.json({ metadata: { deletionTimestamp: this.endingNamespaces.has(name) ? this.time() : null } });
    if (!plural)
      return Response.json({
        resources: SERVED.filter((name) => !this.uninstalled.has(name)).map((name) => ({ name })),
      });
    const [label, value] =
      searchParams
        .get("labelSelector")
        ?.match(/^([\w./-]+)(?:=([\w.-]+))?$/)
        ?.slice(1) ?? [];
    const isSelected = ({ metadata }) =>
      (!namespace || metadata.namespace === namespace) &&
      (!label || (value ? metadata.labels?.[label] === value : metadata.labels?.[label]));
    if (request.isWatch)
      return this.watch(plural, isSelected, Number(searchParams.get("resourceVersion")), signal, state);
    if (method === "GET" && !name)
      return Response.json({
        metadata: { resourceVersion: String(this.changes.length) },
        items: this.all(plural).filter(isSelected),
      });
    const sent = body && JSON.parse(body);
    const found = this.objects.get(`${plural}/${namespace}/${name || sent.metadata.name}`);
    if (method === "POST")
      return found ? failure(409, name) : Response.json(this.put(plural, merge(sent, { metadata: { namespace } })));
    if (!found) return failure(404, name);
    if (method === "GET") return Response.json(found);
    if (method === "DELETE") return Response.json(this.remove(plural, name, namespace));
    if ((sent.metadata?.resourceVersion ?? found.metadata.resourceVersion) !== found.metadata.resourceVersion)
      return failure(409, name);
    return Response.json(
      this.put(plural, method === "PUT" ? merge(sent, { metadata: { namespace } }) : merge(found, sent)),
    );
  }

  private watch(plural, isSelected, version, signal, state) {
    const start = (stream) => {
      const send = (event) => stream.enqueue(Buffer.from(`${JSON.stringify(event)}\n`));
      if (version < this.compactedAt) return send({ type: "ERROR", object: { code: 410 } });
      const offer = (change) => change.plural === plural && isSelected(change.object) && send(change);
      const watch = { stream, offer, state };
      this.changes.slice(version).forEach(offer);
      this.watches.add(watch);
      signal.addEventListener("abort", () => this.watches.delete(watch) && stream.error(signal.reason));
    };
    return new Response(new ReadableStream({ start }));
  }
}

/** Gives a function that makes a cluster, whose recorders end with the test. */
export function fakeClusters() {
  const made = [];
  afterEach(() => Promise.all(made.splice(0).map((cluster) => cluster.close())));
  return (epochMs?) => made[made.push(new FakeCluster(epochMs)) - 1] as FakeCluster;
}
