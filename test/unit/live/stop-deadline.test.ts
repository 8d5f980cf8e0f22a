import { expect, onTestFinished, test } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { runAgent } from "../../../agent/node/run-agent.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { podObject } from "../rules/objects.ts";
import { fakeSinks } from "./fake-sinks.ts";
import { DEAD } from "./live-agent.ts";

test("an agent whose writes get no answer stops within 5 s of the signal", async () => {
  const dir = mkdtempSync(join(tmpdir(), "stop-"));
  mkdirSync(join(dir, "pods"));
  let writes = 0;
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch({ method, url }) {
      if (method !== "GET") return new Promise(() => writes++);
      if (url.includes("watch=")) return new Response(new ReadableStream({ start: (body) => body.enqueue("\n") }));
      return Response.json({ metadata: {}, items: url.includes("/pods?") ? [podObject(DEAD)] : [] });
    },
  });
  onTestFinished(() => {
    void server.stop(true);
    rmSync(dir, { recursive: true });
  });
  const { clock, log, lines } = fakeSinks();
  const access = { server: server.url.origin, credentials: async () => ({ headers: {}, tls: {} }) };
  const folders = { kubeletDir: dir, cgroupDir: dir, stateDir: join(dir, "state") };
  const settings = { node: "n1", listen: "127.0.0.1:0", dryRun: false, config: await parseConfig({}), ...folders };
  const stop = new AbortController();
  const running = runAgent(settings, { access, clock, log }, stop.signal);
  while (writes === 0) await clock.advanceAsync(0);

  stop.abort();
  await clock.advanceAsync(4999);
  expect(lines.filter(({ msg }) => msg === "stopped")).toMatchObject([{ flushed: false }]);
  await running;
});
