import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { UserError } from "../../agent/base/errors.ts";

export type EngineName = "argo" | "tekton" | "airflow";

/** One version of one engine, in a folder that the user has filled. */
export interface Release {
  engine: EngineName;
  version: string;
  dir: string;
}

const LAYOUTS = {
  argo: { variable: "ARGO_DIST", entries: ["workflow-controller", "argoexec", "crds"] },
  tekton: { variable: "TEKTON_DIST", entries: ["controller", "entrypoint", "nop", "config"] },
  airflow: { variable: "AIRFLOW_DIST", entries: ["bin/python", "bin/airflow"] },
};

export const labelOf = ({ engine, version }: Release) => `${engine}/${version}`;

export const isAtLeast = ({ version }: Release, least: string) => Bun.semver.order(version, least) >= 0;

function releasesOf(engine: EngineName, root: string | undefined): Release[] {
  const { variable, entries } = LAYOUTS[engine];
  if (!root) return [];
  if (!existsSync(root)) throw new UserError(`${variable} names ${root}, which does not exist`);
  const versions = readdirSync(root).filter((name) => /^v?\d+\.\d+\.\d+$/.test(name));
  if (versions.length === 0) throw new UserError(`${variable} names ${root}, which has no folder such as v1.2.3`);
  return versions.sort(Bun.semver.order).map((version) => {
    const dir = resolve(root, version);
    const missing = entries.filter((entry) => !existsSync(join(dir, entry)));
    if (missing.length > 0) throw new UserError(`${dir} lacks ${missing.join(", ")}`);
    return { engine, version, dir };
  });
}

/** Oldest first within each engine. */
export function findReleases(env: Record<string, string | undefined>): Release[] {
  const releases = Object.entries(LAYOUTS).flatMap(([engine, { variable }]) =>
    releasesOf(engine as EngineName, env[variable]),
  );
  if (releases.length > 0) return releases;
  const wanted = Object.values(LAYOUTS).map(({ variable, entries }) => `${variable}/<version>/{${entries.join()}}`);
  throw new UserError(`there is no engine to run: supply ${wanted.join(" or ")}. See docs/compatibility.md`);
}
