import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { systemClock } from "../../../agent/base/clock.ts";
import { Prometheus } from "../../../agent/cluster/usage/prometheus.ts";
import { advise } from "../../../agent/sizing/advice.ts";
import dashboard from "../../../deploy/chart/files/dashboard.json";
import { eventually, lacks, run, tool } from "../../harness/index.ts";
import { linesOf } from "../../harness/process.ts";
import { cli } from "../journal/cli.ts";
import { VirtualClock } from "../virtual-clock.ts";
import { exporter } from "./exporter.ts";
import { GI, MI, podUsage, totalsOfAll } from "./runs.ts";

const HOUR = 3_600_000;
const DAYS = 21;
const ODD_NAME = 'a"} or up{b="\\ é';

const smaller = { requests: { memoryBytes: GI, cpuCores: 1 }, limits: { memoryBytes: 2 * GI } };
const troubles = [
  { oomKilled: true, peakWithCacheBytes: 4 * GI },
  { throttledShare: 0.9, limits: { memoryBytes: 4 * GI, cpuCores: 2 } },
];

/** What ends in this hour, as `[node, namespace, usage]`. Node 0 restarts in hour 5 of every third day. */
function runsAt(day, hour) {
  const nightly = podUsage({ peakBytes: (100 + day) * MI, ...(day >= 18 && smaller) }, { step: "nightly" });
  const hourly = podUsage({ peakBytes: day === 2 ? GI : 300 * MI, seconds: 900 }, { step: "hourly" });
  return [
    [0, "ci", hourly],
    ...(hour === 3 ? [[day % 3, "ci", nightly]] : []),
    ...(hour === 9 && day >= 16 ? [1, 2].map((n) => [n, "ml", podUsage(troubles[n - 1], { step: `bad${n}` })]) : []),
  ];
}

/** Three weeks of three agents, scraped each hour. Node 1 is scraped by two replicas. */
async function history() {
  const clock = new VirtualClock(Date.now() - (DAYS * 24 + 12) * HOUR);
  const nodes = [0, 1, 2].map(() => exporter(clock));
  const [samples, ended] = [[], []];
  for (let hours = 0; hours < DAYS * 24; hours++) {
    if (hours % 72 === 5) nodes[0] = exporter(clock);
    for (const [node, namespace, usage] of runsAt(Math.floor(hours / 24), hours % 24)) {
      nodes[node].observe(namespace, usage);
      ended.push({ namespace, usage });
    }
    for (const [replica, node] of [0, 1, 1, 2].entries()) {
      const target = `{node="n${node}",replica="${replica}",namespace="stepwarden",container="agent",`;
      const lines = (await nodes[node].lines()).filter((line) => line.includes("{"));
      samples.push(...lines.map((line) => `${line.replace("{", target)} ${Math.floor(clock.wall() / 1000)}\n`));
    }
    clock.advance(HOUR);
  }
  return { text: `${samples.join("")}# EOF\n`, ended };
}

describe.skipIf((await lacks("prometheus")) || (await lacks("promtool")))("with a real Prometheus", () => {
  const live = exporter(systemClock);
  let [dir, url, ended, target, server] = [];

  beforeAll(async () => {
    dir = mkdtempSync(join(tmpdir(), "stepwarden-prometheus-"));
    const past = await history();
    ended = past.ended;
    writeFileSync(join(dir, "past.txt"), past.text);
    const backfill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=500h", "past.txt", "data"];
    await run([await tool("promtool"), ...backfill], { cwd: dir });

    const headers = { "content-type": live.registry.contentType };
    const fetch = async () => new Response(await live.registry.metrics(), { headers });
    target = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
    const job = { job_name: "stepwarden", scrape_interval: "1s", static_configs: [{ targets: [target.url.host] }] };
    writeFileSync(join(dir, "config.yaml"), JSON.stringify({ scrape_configs: [job] }));
    const flags = ["--config.file=config.yaml", "--storage.tsdb.path=data", "--storage.tsdb.retention.time=60d"];
    const command = [await tool("prometheus"), ...flags, "--web.listen-address=127.0.0.1:0"];
    server = Bun.spawn(command, { cwd: dir, stderr: "pipe" });
    const log = [];
    void (async () => {
      for await (const line of linesOf(server.stderr)) log.push(line);
    })();
    const listening = () => /Listening on.* address=(\S+)/.exec(log.join("\n"))?.[1] ?? Promise.reject(log.join("\n"));
    url = `http://${await eventually(listening, { timeoutMs: 60_000 })}`;
    await eventually(() => new Prometheus(url).query("1 + vector(1)"));
  }, 240_000);

  afterAll(async () => {
    server?.kill("SIGKILL");
    await server?.exited;
    target?.stop(true);
    rmSync(dir, { recursive: true });
  });

  const steps = async (...args) => {
    const { stdout, stderr } = await cli(["usage", "--json", "--prometheus", url, ...args]);
    expect(stderr).toBe("");
    return JSON.parse(stdout).steps;
  };

  test("weeks of series from restarting agents give the same advice as the runs themselves", async () => {
    const groups = Map.groupBy(ended, ({ usage }) => usage.step);
    const allTotals = [...groups].map(([step, runs]) => ({
      ...{ namespace: runs[0].namespace, template: "etl", step, container: "main" },
      totals: totalsOfAll(...runs.map(({ usage }) => usage)),
    }));
    const rows = await steps("etl", "-A", "--since", "30d");
    expect(rows).toEqual(advise(allTotals));
    const runs = Object.fromEntries(rows.map(({ step, runs }) => [step, runs]));
    expect(runs).toEqual({ hourly: DAYS * 24, nightly: DAYS, bad1: 5, bad2: 5 });
    expect(rows.find(({ step }) => step === "nightly").memory).toMatchObject({ request: GI, used: 120 * MI });
  });

  test("by default it reads two weeks of one namespace, so an older peak no longer counts", async () => {
    const rows = await steps("-n", "ci");
    expect(rows).toMatchObject([
      { step: "hourly", memory: { used: 300 * MI } },
      { step: "nightly", runs: 13 },
    ]);
  });

  test("a step's very first run is counted once it is scraped, and its name stays text", async () => {
    live.observe("live", podUsage({}, { step: ODD_NAME }));
    await eventually(async () => (await new Prometheus(url).query("stepwarden_usage_runs_total")).length > 0);
    expect(await steps(ODD_NAME, "-A")).toMatchObject([{ namespace: "live", step: ODD_NAME, runs: 1 }]);
  }, 240_000);

  test("every query of the dashboard runs, and those on usage give the right figures", async () => {
    const shown = {};
    for (const { title, targets = [] } of dashboard.panels) {
      for (const { expr } of targets) {
        const query = expr.replaceAll("$node", "n.*").replace(/\$__\w+/g, "30d");
        const samples = await new Prometheus(url).query(query);
        shown[title] = Object.fromEntries(samples.map(({ metric, value }) => [metric.step, Number(value[1])]));
      }
    }
    expect(shown.Runs).toEqual({ hourly: DAYS * 24, nightly: DAYS, bad1: 5, bad2: 5 });
    expect(shown["OOM-killed runs"]).toEqual({ bad1: 5 });
    expect(shown["Throttled runs"]).toEqual({ bad2: 5 });
    expect(shown["Memory requested and not used"].nightly).toBeCloseTo(DAYS * (1 - 120 / 1024));
    expect(shown["CPU requested and not used"].nightly).toBeCloseTo(DAYS * 0.75);
    expect(shown["Peak memory as a share of the limit"]).toMatchObject({ hourly: 0.25, nightly: 120 / 2048 });
  });
});
