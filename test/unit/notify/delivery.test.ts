import { expect, test } from "bun:test";
import { systemClock } from "../../../agent/base/clock.ts";
import { checkRoutes, sendTest } from "../../../agent/cluster/notify-status.ts";
import { post } from "../../../agent/recorder/notify/post.ts";
import { ended, HOOK, notifiedClusters, unpullable } from "./scene.ts";

const newScene = notifiedClusters();
const hang = (_url, { signal }) => new Promise((_, reject) => signal.addEventListener("abort", reject));
const putSecret = (c, data) => {
  const encoded = Object.entries(data).map(([key, text]) => [key, btoa(text)]);
  c.put("secrets", { metadata: { namespace: "own", name: "hook" }, data: Object.fromEntries(encoded) });
};
const doctor = (c) => {
  const lease = c.all("leases").find(({ metadata }) => metadata.name === "recorder");
  return checkRoutes(lease, c.clock.wall()).map(({ status, detail }) => `${status}: ${detail}`);
};

test.each(["stop", "kill"])(
  "after a %s at any moment, the next leader repeats nothing and loses nothing",
  async (how) => {
    for (const seconds of [0, 3, 6.2, 6.7, 8, 30]) {
      const { c, recorder, start, told } = await newScene({ rules: { ImagePullFailed: { after: "1s" } } });
      unpullable(c, "typo-1");
      for (let n = 0; n < 20; n++) ended(c, `etl-${n}`, 3);
      await c.pass(seconds);
      recorder[how]();
      ended(c, "meanwhile-1", 4);
      await start("b");
      await c.pass(100);
      ended(c, "etl-20", 0);
      await c.pass(10);
      const all = ["digest 19", "failed etl-0", "failed meanwhile-1", "recovered etl-20", "stuck typo-1"];
      expect(told().sort(), `at ${seconds}s`).toEqual(all);
    }
  },
);

test("a crash in mid-send repeats the message under its id, even if the run is gone", async () => {
  const { c, recorder, start } = await newScene();
  c.receive = hang;
  ended(c, "etl-1", 3);
  c.remove("jobs", "etl-1");
  await c.pass(8);
  recorder.kill();
  c.receive = () => new Response("ok");
  await start();
  await c.pass(60);
  expect(c.posts).toMatchObject([{ name: "etl-1" }, { id: c.posts[0].id }]);
});

test("a new install, or a new route, is not told what had ended before it", async () => {
  for (const isReinstall of [true, false]) {
    const { c, recorder, start, told } = await newScene();
    recorder.stop();
    await c.pass(5);
    ended(c, "etl-1", 3);
    await c.pass(5);
    if (isReinstall) c.account = "second";
    await start("b", { notify: [HOOK, { webhook: { url: "https://new.test/" } }] });
    await c.pass(20);
    expect([told(), told("https://new.test/")]).toEqual([isReinstall ? [] : ["failed etl-1"], []]);
  }
});

test("a receiver that is down is tried with back-off and Retry-After, and delays no other", async () => {
  const { c, told, metrics } = await newScene({ notify: [{ webhook: { url: "https://dead.test/t0ken" } }, HOOK] });
  const answers = [[500], [502], [429, { "retry-after": "90" }], [404], [200]];
  c.receive = (url, request) => {
    if (!url.includes("dead")) return new Response("ok");
    if (c.posts.filter((each) => each.url === url).length === 1) return hang(url, request);
    const [status, headers] = answers.shift();
    return new Response(url, { status, headers });
  };
  ended(c, "etl-1", 3);
  await c.pass(10);
  expect(told()).toEqual(["failed etl-1"]);
  await c.pass(60);
  expect(doctor(c)).toEqual(["warn: notify.0: it answers 429", expect.stringMatching(/^ok: notify.1 last took/)]);
  expect(await metrics()).toContain('notifications_queued{receiver="notify.0"} 1');
  await c.pass(200);
  const times = c.posts.filter(({ url }) => url.includes("dead")).map(({ atMs }) => atMs / 1000);
  expect(times.slice(1).map((time, n) => time - times[n])).toEqual([11, 2, 4, 90, 16]);
  expect(await metrics()).toContain('notifications_sent_total{receiver="notify.0",event="failed"} 1');
  expect(JSON.stringify([c.lines, c.all("leases"), await metrics()])).not.toMatch(/t0ken|\.test/);
});

test("a message that is rejected, or a day old, is dropped and counted", async () => {
  const { c, recorder, start, metrics } = await newScene();
  c.receive = () => new Response("", { status: c.posts.length === 1 ? 400 : 503 });
  ended(c, "etl-1", 3);
  ended(c, "other-1", 4);
  await c.pass(10);
  expect(await metrics()).toContain('dropped_total{receiver="notify.0",why="rejected"} 1');
  recorder.stop();
  await c.pass(25 * 3600);
  await start();
  await c.pass(5);
  expect(await metrics()).toContain('dropped_total{receiver="notify.0",why="expired"} 1');
});

test("a Secret is checked beforehand and read anew for each message, and Slack gets one a second", async () => {
  const { c } = await newScene({ notify: [{ slack: { secret: "hook" } }] });
  expect(doctor(c)).toEqual(["warn: slack/hook: Secret own/hook does not exist"]);
  putSecret(c, { url: "hooks.slack.test/t0ken" });
  await c.pass(20);
  expect(doctor(c)).toEqual(["warn: slack/hook: Secret own/hook holds no URL that starts with https:// or http://"]);
  putSecret(c, { url: "https://old.test/\n", note: "x" });
  ended(c, "etl-1", 3);
  ended(c, "other-1", 4);
  await c.pass(10);
  putSecret(c, { address: "https://new.test/" });
  ended(c, "third-1", 5);
  await c.pass(10);
  expect(c.posts.map(({ url }) => url)).toEqual(["https://old.test/", "https://old.test/", "https://new.test/"]);
  expect(c.posts[1].atMs - c.posts[0].atMs).toBeGreaterThanOrEqual(1000);
});

test("doctor names the namespaces of a route that are not watched", async () => {
  const notify = [{ ...HOOK, namespaces: ["c*", "ml-*", "kube-system"] }];
  for (const [scope, names] of [
    [{ namespaces: ["ci"] }, '"ml-*", "kube-system"'],
    [{ excludeNamespaces: ["kube-*"] }, '"kube-system"'],
  ]) {
    const { c } = await newScene({ notify, ...scope });
    expect(doctor(c)).toEqual([
      "ok: notify.0 has a URL",
      `warn: a route names ${names}, which the recorder does not watch`,
    ]);
  }
});

test("a test message is sent once for each request, and doctor says why if it is not", async () => {
  const ask = async (c) => {
    const send = async ({ body }) => {
      const lease = c.all("leases").find(({ metadata }) => metadata.name === "recorder");
      if (!body) return { ok: true, body: lease };
      const annotations = { ...lease.metadata.annotations, ...body.metadata.annotations };
      return { ok: true, body: c.put("leases", { ...lease, metadata: { ...lease.metadata, annotations } }) };
    };
    const [[{ status, detail }]] = await Promise.all([sendTest({ send }, c.clock, { name: "recorder" }), c.pass(60)]);
    return `${status}: ${detail}`;
  };
  const { c, recorder } = await newScene();
  expect([await ask(c), await ask(c)]).toEqual(Array(2).fill("ok: notify.0 took the test message"));
  expect(c.posts).toMatchObject([{ event: "test" }, { event: "test" }]);
  recorder.kill();
  expect(await ask(c)).toBe("fail: no test was sent: the recorder does not answer");
  expect(await ask((await newScene({ notify: [] })).c)).toBe("fail: no test was sent: the recorder has no route");
});

test("a refused record or state Lease holds up no message", async () => {
  const refuse = ({ plural, method, name }) =>
    (plural === "runrecords" && method === "POST") || name === "recorder-notify" ? 403 : undefined;
  const { c, told } = await newScene({}, (c) => Object.assign(c, { refuse }));
  ended(c, "etl-1", 3);
  await c.pass(1800);
  expect(told()).toEqual(["failed etl-1"]);
  expect(doctor(c)[1]).toBe("warn: Lease recorder-notify cannot be written: 403 no");
});

test("over real HTTP it follows no redirect, reads no endless answer, and names no URL", async () => {
  const paths = [];
  const endless = () =>
    new ReadableStream({ pull: (stream) => Bun.sleep(5).then(() => stream.enqueue("x".repeat(999))) });
  using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch({ url, headers }) {
      paths.push(`${new URL(url).pathname} ${headers.get("idempotency-key")}`);
      return url.endsWith("t0ken") ? Response.redirect("/elsewhere", 307) : new Response(endless());
    },
  });
  const send = (url) => post({ fetch, clock: systemClock }, { url, format: "webhook" }, { id: "abc", event: "test" });
  expect(await send(`${server.url}t0ken`)).toMatchObject({ problem: "it answers 307, and no redirect is followed" });
  expect(await send(`${server.url}endless`)).toBeUndefined();
  expect(paths).toEqual(["/t0ken abc", "/endless abc"]);
  const { problem } = await send(`https://127.0.0.1:${server.port}/t0ken`);
  expect(problem).toMatch(/^it cannot be reached \(\w+\)$/);
});
