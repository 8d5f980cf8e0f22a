import { realpathSync } from "node:fs";
import { dirname, isAbsolute, relative, sep } from "node:path";
import { NotFoundError, UserError } from "../base/errors.ts";
import { NAMESPACE_NAME } from "../base/names.ts";
import { sum } from "../base/sum.ts";
import { plural } from "../base/text.ts";
import { ClusterReader } from "../cluster/cluster-reader.ts";
import type { UsageReading } from "../cluster/usage/from-cluster.ts";
import { readCallers, readRangeDefaults } from "../cluster/usage/read-callers.ts";
import { MANIFEST_KINDS } from "../engines/manifests.ts";
import { findNamespace } from "../manifests/declared-steps.ts";
import { type Evidence, type Omission, type Plan, planChanges } from "../manifests/plan.ts";
import { stepKeyId } from "../model/step-key.ts";
import { readManifestFiles, replaceFiles, type Sources } from "./manifest-files.ts";
import { print, warn, write } from "./output.ts";
import { NO_CLUSTER, type UsageSource } from "./usage-source.ts";
import { diffLines, toDiff } from "./view/diff.ts";
import { Terminal, toJson } from "./view/terminal.ts";

const OUTCOMES = { left: "left as it is", "not-lowered": "not lowered" };

interface Options {
  file: string[];
  write: boolean;
  json: boolean;
  limits: boolean;
  namespace: string | undefined;
  prometheus: string | undefined;
}

/** Reads only the steps that were asked about, and throws if there is none. */
type ReadPicked = (source: UsageSource) => Promise<UsageReading>;

/** `usage -f`: prints the advice as a diff, or applies it. */
export async function adviseFiles(
  options: Options,
  open: () => Promise<UsageSource>,
  readPicked?: ReadPicked,
): Promise<number> {
  const sources = await readManifestFiles(options.file);
  const { files, realPaths } = sources;
  const piped = files.find((file) => !realPaths.has(file));
  if (options.write && piped) throw new UserError(`--write cannot change ${piped.name}, which is not a file`);
  if (files.every(({ manifests, fault }) => manifests.length === 0 && !fault?.isTemplate)) {
    const { name, fault } = files.find((file) => file.fault) ?? {};
    if (fault) throw new UserError(`${locate(name ?? "", fault.line)}: ${fault.reason}`);
    const kinds = MANIFEST_KINDS.map((kind) => kind.name).join(", ");
    throw new UserError(`${options.file.join(", ")} holds no manifest of these kinds: ${kinds}`);
  }
  const source = await open();
  const { warnings, ...evidence } = await gatherEvidence(sources, source, options, readPicked);
  const plan = planChanges(files, evidence);
  warn(warnings);
  if (options.write) replaceFiles(plan.changed, realPaths);

  const root = findRoot(plan.changed.flatMap(({ file }) => realPaths.get(file) ?? []));
  const changed = plan.changed.map(({ file, splices, changes }) => {
    const realPath = realPaths.get(file);
    const path = realPath ? relative(root, realPath).replaceAll(sep, "/") : "stdin";
    return { file: file.name, changes, diff: toDiff(path, file.text, splices) };
  });
  if (options.json) {
    const { omissions, steps, measuredSteps } = plan;
    print([toJson({ changed, written: options.write, omissions, steps, measuredSteps, warnings }, 2)]);
    return 0;
  }
  const diff = changed.map((each) => each.diff).join("");
  if (process.stdout.isTTY) print(diffLines(diff, Terminal.of()));
  else if (diff) write(diff);
  const isElsewhere = !options.write && root !== realpathSync(".");
  warn([
    ...plan.omissions.map(describeOmission),
    ...(isElsewhere ? [`the diff's paths start at ${root}`] : []),
    summarize(plan, evidence, options.write),
  ]);
  return 0;
}

/** Without -n or -A, it reads each namespace that a manifest is in. */
async function gatherEvidence(
  { files }: Sources,
  source: UsageSource,
  options: Options,
  readPicked: ReadPicked | undefined,
): Promise<Evidence & { warnings: string[] }> {
  const { cluster } = source;
  const defaultNamespace = source.namespace ?? cluster?.api.access.namespace ?? "default";
  const manifests = files.flatMap((file) => file.manifests);
  const named = new Set(
    manifests.map(({ root }) => findNamespace(root, defaultNamespace)).filter((name) => NAMESPACE_NAME.test(name)),
  );
  const isEverywhere = source.namespace === undefined;
  const scopes = isEverywhere || options.namespace ? [source.namespace] : [...named];
  const groups = new Set(manifests.map(({ kind }) => kind.group));
  const misses: NotFoundError[] = [];
  const read = async (namespace: string | undefined) => {
    const reader = cluster && new ClusterReader(cluster.api, namespace, cluster.engines);
    if (reader) reader.onListing = cluster?.onListing;
    const picked = await readPicked?.({ ...source, cluster: reader, namespace }).catch((error) => {
      if (!(error instanceof NotFoundError)) throw error;
      misses.push(error);
    });
    const usage = picked ? { ...picked, allTotals: picked.unfiltered ?? [] } : await source.read(reader, namespace);
    if (usage.allTotals.length === 0 && options.namespace && options.prometheus === undefined)
      await reader?.checkNamespace();
    // Bounds are absent if the cluster gave no answer.
    const canAsk = reader && usage.bounds;
    const [objects, ranges] = canAsk
      ? await Promise.all([readCallers(reader, groups), readRangeDefaults(reader)])
      : [[], []];
    return { usage, objects, ranges, picked: picked?.allTotals.map(stepKeyId) ?? [] };
  };
  const all: Awaited<ReturnType<typeof read>>[] = [];
  for (const namespace of scopes) all.push(await read(namespace));
  if (misses.length > 0 && misses.length === scopes.length) throw misses[0];
  const join = <Value>(pick: (usage: UsageReading) => ReadonlyMap<string, Value> | undefined): Map<string, Value> =>
    new Map(all.flatMap(({ usage }) => [...(pick(usage) ?? [])]));
  const allTotals = all.flatMap(({ usage }) => usage.allTotals);
  const ranges = Map.groupBy(
    all.flatMap((each) => each.ranges),
    ([namespace]) => namespace,
  );
  return {
    ...{ defaultNamespace, isEverywhere, picked: readPicked && new Set(all.flatMap(({ picked }) => picked)) },
    namespaces: isEverywhere ? [...new Set(allTotals.map(({ namespace }) => namespace))] : (scopes as string[]),
    usage: {
      ...{ allTotals, tightLimits: options.limits, bounds: join(({ bounds }) => bounds) },
      ...{ withoutFigures: join(({ withoutFigures }) => withoutFigures), goodRuns: join(({ goodRuns }) => goodRuns) },
    },
    objects: all.flatMap(({ objects }) => objects),
    ranges: new Map([...ranges].map(([namespace, own]) => [namespace, own.map(([, defaults]) => defaults)])),
    warnings: [
      ...new Set(
        all.flatMap(({ usage }) =>
          usage.bounds || usage.allTotals.length === 0 ? usage.warnings : [...usage.warnings, NO_CLUSTER],
        ),
      ),
    ],
  };
}

/** The working folder, or the nearest above it that holds all the files: no tool applies a path with `..` in it. */
function findRoot(paths: string[]): string {
  let root = realpathSync(".");
  const isOutside = (path: string): boolean =>
    relative(root, path).startsWith(`..${sep}`) || isAbsolute(relative(root, path));
  while (paths.some(isOutside) && dirname(root) !== root) root = dirname(root);
  return root;
}

function locate(file: string, line: number | undefined): string {
  return line ? `${file}:${line}` : file;
}

function describeOmission({ file, line, step, outcome, reason }: Omission): string {
  return `${locate(file, line)}: ${step ? `${step} is ` : ""}${OUTCOMES[outcome]}: ${reason}`;
}

function summarize(
  { changed, steps, measuredSteps }: Plan,
  { namespaces, isEverywhere }: Evidence,
  isWritten: boolean,
): string {
  const values = plural(
    sum(changed, ({ changes }) => changes.length),
    "value",
  );
  const what = `${values} in ${plural(changed.length, "file")}`;
  const done =
    changed.length === 0 ? "nothing to change" : isWritten ? `changed ${what}` : `--write would change ${what}`;
  const place = isEverywhere || namespaces.length === 0 ? "" : ` in ${namespaces.join(", ")}`;
  return steps === measuredSteps ? done : `${done}; ${measuredSteps} of ${plural(steps, "step")} measured${place}`;
}
