import { expect } from "bun:test";
import { applyPatch } from "diff";
import { parse, stringify } from "yaml";
import { toDiff } from "../../../agent/cli/view/diff.ts";
import { ManifestFile } from "../../../agent/manifests/manifest-file.ts";
import { planChanges } from "../../../agent/manifests/plan.ts";
import { Field } from "../../../agent/model/manifest.ts";
import { containerUsage, GI, podUsage, rowsOf } from "../advice/runs.ts";

/** What a container of `containerUsage` ran with, and what it is advised. */
export const ROOMY = { requests: { memory: "2Gi", cpu: 2 }, limits: { memory: "4Gi" } };
export const ADVISED = { requests: { memory: "240Mi", cpu: "1100m" }, limits: { memory: "4Gi" } };
export const KILLED = { oomKilled: true, hitLimitBytes: 4 * GI, peakBytes: 4 * GI, peakWithCacheBytes: 4 * GI };

/** The totals of the runs of `TEMPLATE/STEP`. */
export function measure(name, containers = [{}], { runs = 5, namespace = "ci", kind = "Workflow", ...fields } = {}) {
  const [template, step = template] = name.split("/");
  const owner = { kind, name: template, uid: "u" };
  const pod = podUsage({}, { template, step, owner, containers: containers.map(containerUsage), ...fields });
  return rowsOf(...Array(runs).fill(pod)).map((row) => ({ ...row, namespace }));
}

/** `texts` are those of the files afterwards, and `said` is what was left. A file is its text, or an object. */
export function plan(files, allTotals, { objects = [], usage = {}, ranges = [], ...scope } = {}) {
  const parsed = files.map((file, n) => new ManifestFile(`${n}.yaml`, typeof file === "string" ? file : toYaml(file)));
  const result = planChanges(parsed, {
    ...{ defaultNamespace: "ci", namespaces: ["ci"], isEverywhere: false, ...scope },
    usage: { allTotals: allTotals.flat(), ...usage },
    objects: objects.map((object) => new Field(object)),
    ranges: new Map([["ci", ranges]]),
  });
  const texts = parsed.map((file) => result.changed.find((each) => each.file === file)?.text ?? file.text);
  for (const { file, text, splices } of result.changed)
    expect(applyPatch(file.text, toDiff("x", file.text, splices), { autoConvertLineEndings: false })).toBe(text);
  const said = result.omissions.map(({ step, outcome, reason }) => `${step ?? "file"} ${outcome}: ${reason}`);
  const changes = result.changed.flatMap((file) => file.changes);
  return { ...result, texts, said, changes, read: (n = 0) => parse(texts[n]) };
}

export const toYaml = (object) => stringify(object, { aliasDuplicateObjects: false });

const manifest = (apiVersion) => (kind, name, spec) => ({
  ...{ apiVersion, kind, spec },
  metadata: typeof name === "string" ? { name } : name,
});
export const argo = manifest("argoproj.io/v1alpha1");
export const tekton = manifest("tekton.dev/v1");
export const batch = manifest("batch/v1");
