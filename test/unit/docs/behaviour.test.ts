// The manual's tables that say what the code does, each held against the code.
import { expect, test } from "bun:test";
import * as exitCodes from "../../../agent/cli/exit-codes.ts";
import { failsContainerSetChildren, failsDaemons, failsWithoutWait } from "../../../agent/engines/argo/version.ts";
import { reachesLimitSoon } from "../../../agent/node/sources/headroom/climb.ts";
import { ending, HOUR, Rig } from "../rules/rig.ts";
import {
  argo,
  CURRENT,
  DEAD,
  executor,
  job,
  NO_SANDBOX,
  pod,
  RUNNING,
  sandboxFails,
  tekton,
} from "../rules/snapshots.ts";
import { namesIn, read, tableOf } from "./pages.ts";

test("the exit codes", () => {
  const documented = tableOf("docs/troubleshooting.md", "Exit code").map(([code]) => Number(code));
  expect(new Set(documented)).toEqual(new Set([0, ...Object.values(exitCodes).filter(Number.isInteger)]));
});

test("the figures in the usage annotation", () => {
  const [figures] = read("proto/usage.ts").match(/interface UsageFigures [^}]+/);
  expect(namesIn("docs/usage.md", "For each of the annotation's `containers`")).toEqual(
    figures.match(/(?<=^ {2})\w+/gm).sort(),
  );
});

test("when a climb is raised", () => {
  const rows = tableOf("docs/raises.md", "Growth").filter(([growth]) => growth.includes("climb"));
  expect(rows).toHaveLength(2);
  for (const [, share, when] of rows) {
    const held = Number.parseInt(share, 10);
    const rate = (100 - held) / Number(when.match(/within ([\d.]+) s/)[1]);
    const readings = [
      [held, rate],
      [held - 1, rate],
      [held, 0.99 * rate],
    ];
    expect(
      readings.map(([bytes, perSecond]) => reachesLimitSoon(bytes, 100, perSecond)),
      share,
    ).toEqual([true, false, false]);
  }
});

test("the first version of Argo in which each kind of pod may be failed", () => {
  const versions = ["3.5.5", "3.5.6", "3.6.4", "3.6.5", "3.6.99", "3.7.0"];
  const firsts = [failsDaemons, failsContainerSetChildren, failsWithoutWait].map((mayFail) =>
    versions.find((version) => mayFail(executor(`v${version}`))).replace(/\.0$/, ""),
  );
  expect(tableOf("docs/compatibility.md", "Pod").map(([, from]) => from)).toEqual([...firsts, "Never"]);
});

test("how each engine's pods are ended", () => {
  const engines = [
    [argo(), {}],
    [job(), { job: { ignoresDisruption: true } }],
    [tekton(), { taskRun: CURRENT }],
    [job(), { job: { ignoresDisruption: false } }],
  ];
  const states = [
    [DEAD, {}],
    [NO_SANDBOX, { events: sandboxFails() }],
    [RUNNING, { oomKills: { "id-main": { count: 1 } } }],
  ];
  const describe = ([owner, facts], [state, evidence]) => {
    const rig = new Rig({ ...ending("SandboxFailed", "ProcessOOMKilled"), breaker: { pods: 100 } });
    const [first, second, third] = ["a", "b", "c"].map((uid) => {
      rig.see(pod(uid, owner, state), { ...evidence, ...facts }).wait(HOUR);
      return rig.verdict(uid).replace(/^refuse:.*/, "only report");
    });
    return first === "evict" && second === "evict" ? `evict twice, then ${third}` : first;
  };
  const documented = tableOf("docs/findings.md", "Engine").map(([, ...cells]) =>
    cells.map((cell) => cell.toLowerCase().replace(", if a retry remains", "")),
  );
  expect(documented).toEqual(engines.map((engine) => states.map((state) => describe(engine, state))));
});
