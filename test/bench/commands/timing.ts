import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { BINARY } from "../../../scripts/build.ts";
import { run, type Scene } from "../../harness/index.ts";
import { startArgoPeer } from "../argo-peer.ts";
import { type Figure, percentile } from "../figures.ts";
import type { Plan, Samples } from "./meter.ts";

export const STOCK = "stock commands";

/** Gives each contender's median time and peak memory. */
export async function meter(t: Scene, contenders: Plan["contenders"], rounds: number, more: Partial<Plan> = {}) {
  const plan: Plan = { contenders, rounds, delayMs: 0, warmsUp: true, dir: t.dir, ...more };
  const samples: Samples = JSON.parse(
    await t.node.run([process.execPath, join(import.meta.dir, "meter.ts"), JSON.stringify(plan)]),
  );
  const median = (name: string, figure: "ms" | "maxRss") =>
    percentile(
      samples[name].map((sample) => sample[figure]),
      50,
    );
  return (name: string) => ({ seconds: median(name, "ms") / 1000, mebibytes: median(name, "maxRss") / 2 ** 20 });
}

type Cost = { seconds: number; mebibytes: number };

/** Ten times the usual input may take ten times the time and the memory. */
export function compareTenfold(measure: string, usual: number, small: Cost, large: Cost): Figure[] {
  const against = (value: number) => ({ target: 10 * value, peer: { name: `on ${usual}`, value } });
  return [
    { measure, value: large.seconds, unit: "s", ...against(small.seconds) },
    { measure: "  peak memory", value: large.mebibytes, unit: "MiB", ...against(small.mebibytes) },
  ];
}

export async function startPeer(t: Scene) {
  const peer = await startArgoPeer(t, ({ dir }) => existsSync(join(dir, "argo")));
  if (!peer) console.log("  no release in ARGO_DIST has the argo command, so there is nothing to stand beside");
  return peer && { ...peer, argo: join(peer.release.dir, "argo") };
}

/** The command, in both ways that it can be installed. */
export async function installPrograms(t: Scene) {
  const quiet = ["--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"];
  const root = resolve(import.meta.dir, "../../..");
  const file = await run(["npm", "pack", `--pack-destination=${t.dir}`, ...quiet], { cwd: root });
  await run(["npm", "install", "--global", `--prefix=${t.dir}`, join(t.dir, file.trim()), ...quiet], { cwd: t.dir });
  return { compiled: BINARY, "from npm": join(t.dir, "bin/stepwarden") };
}
