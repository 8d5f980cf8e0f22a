import { quoted } from "../base/text.ts";
import type { DeclaredStep, Field } from "../model/manifest.ts";
import { type StepKey, stepKeyId } from "../model/step-key.ts";
import { findSharedAnchor } from "./anchors.ts";
import type { Change, RangeDefaults } from "./container-changes.ts";
import { type Declarations, declareSteps, findNamespace, type Scope } from "./declared-steps.ts";
import { type Edited, editFile } from "./edit-file.ts";
import { mayShareValues } from "./lenient-yaml.ts";
import type { Manifest, ManifestFile } from "./manifest-file.ts";
import { type MeasuredStep, Measurements, nameStep, type Usage } from "./measurements.ts";
import { type Outcome, sizeDefinition, type Use } from "./size-definition.ts";
import { Strangers } from "./strangers.ts";

export interface Evidence extends Scope {
  usage: Usage;
  /** The cluster's own objects that can run a step which the files define. */
  objects: Field[];
  /** By namespace. */
  ranges: ReadonlyMap<string, RangeDefaults[]>;
  /** By `stepKeyId`, the steps that were asked about, if not all were. */
  picked?: ReadonlySet<string>;
}

/** Advice that was not applied. */
export interface Omission {
  file: string;
  line?: number;
  /** Absent if it is about the whole file. */
  step?: string;
  /** `not-lowered`: only advice that raises a value was applied. */
  outcome: "left" | "not-lowered";
  reason: string;
}

export interface ValueChange extends Omit<Change, "field"> {
  step: string;
  container: string;
}

export interface Plan {
  changed: ({ file: ManifestFile; changes: ValueChange[] } & Edited)[];
  omissions: Omission[];
  /** How many pods the files define, and how many of those were measured. */
  steps: number;
  measuredSteps: number;
}

type Step = Declarations["steps"][number];

/** Decides what the advice changes in each file, and what it must leave. */
export function planChanges(files: ManifestFile[], evidence: Evidence): Plan {
  return new Planner(files, evidence).plan();
}

class Planner {
  private readonly manifests: Map<Field, Manifest>;
  private readonly declared: Declarations;
  private readonly measurements: Measurements;
  /** By `stepKeyId`, the steps that the files run. */
  private readonly claims: Map<string, Step[]>;
  private readonly strangers: Strangers;
  private readonly omissions: Omission[] = [];

  constructor(
    private readonly files: ManifestFile[],
    private readonly evidence: Evidence,
  ) {
    this.manifests = new Map(files.flatMap(({ manifests }) => manifests.map((manifest) => [manifest.root, manifest])));
    this.declared = declareSteps([...this.manifests.values()], evidence.objects, evidence);
    this.measurements = new Measurements(evidence.usage);
    const { steps } = this.declared;
    this.claims = Map.groupBy(
      steps.filter(({ caller }) => caller),
      ({ key }) => stepKeyId(key),
    );
    const known = new Set(steps.flatMap((step) => (step.definition && this.findMeasured(step)) || []));
    const unknown = [...this.measurements.steps.values()].filter((step) => !known.has(step));
    this.strangers = new Strangers(unknown, this.measurements);
  }

  plan(): Plan {
    for (const { name, fault } of this.files)
      if (fault) this.omissions.push({ file: name, line: fault.line, outcome: "left", reason: fault.reason });
    this.noteOutsiders();
    const own = this.declared.steps.filter(({ definition }) => definition && this.manifests.has(definition.root));
    const definitions = [...Map.groupBy(own, ({ definition }) => definition?.value ?? definition).values()].map(
      (steps) => steps.map((step): Use => ({ step, measured: this.findMeasured(step) })),
    );
    const measured = definitions.filter((uses) => uses.some(({ measured }) => measured && this.isPicked(measured.key)));
    const changes = measured.flatMap((uses) => this.size(uses));
    const changed = [...Map.groupBy(changes, ({ manifest }) => manifest.file)].flatMap(([file, all]) => {
      const edited = editFile(
        file,
        all.map(({ manifest, field, to }) => ({ document: manifest.document, path: field.path, value: to })),
      );
      if (edited) return { file, ...edited, changes: all.map(({ manifest, field, ...change }) => change) };
      this.omissions.push({
        file: file.name,
        outcome: "left",
        reason: "its values cannot be set without changing something else",
      });
      return [];
    });
    const order = new Map(this.files.map(({ name }, index) => [name, index]));
    const compare = (a: string, b: string): number => (order.get(a) ?? 0) - (order.get(b) ?? 0);
    return {
      changed: changed.sort((a, b) => compare(a.file.name, b.file.name)),
      omissions: this.omissions.sort((a, b) => compare(a.file, b.file) || (a.line ?? 0) - (b.line ?? 0)),
      ...{ steps: definitions.length, measuredSteps: measured.length },
    };
  }

  private size(uses: Use[]): (ValueChange & { manifest: Manifest; field: Field })[] {
    const { step } = uses.find(({ measured }) => measured) as Use;
    const definition = step.definition as Field;
    const manifest = this.manifests.get(definition.root) as Manifest;
    const isUnseen = manifest.kind.isClusterScoped && !this.evidence.isEverywhere;
    const outcome = sizeDefinition(
      uses,
      { measurements: this.measurements, ranges: this.evidence.ranges, strangers: this.strangers },
      {
        obstacle: this.findRival(manifest, uses),
        doubt: isUnseen ? "other namespaces may run it, which -A would read" : undefined,
      },
    );
    const { changes, doubt, absent = [] } = outcome;
    const obstacle = outcome.obstacle ?? findAnchor(manifest, changes);
    const note = (kind: Omission["outcome"], reason: string): void =>
      this.note(manifest, definition, step.key, kind, reason);
    if (obstacle) note("left", obstacle);
    else if (doubt) note("not-lowered", doubt);
    if (!obstacle && absent.length > 0)
      this.note(
        manifest,
        definition,
        step.key,
        "left",
        "the file does not hold that container",
        ` (${absent.join(", ")})`,
      );
    return obstacle ? [] : changes.map((change) => ({ ...change, step: nameStep(step.key), manifest }));
  }

  /** Two definitions whose runs are counted as one, so that it is unknown which was measured. */
  private findRival(manifest: Manifest, uses: Use[]): string | undefined {
    const twin = this.declared.twins.get(manifest);
    if (twin) return `${locate(twin, twin.root)} has the same kind and name`;
    for (const { step, measured } of uses) {
      const isRival = (other: Step): boolean =>
        other.definition?.value !== step.definition?.value &&
        (!other.definition || this.findMeasured(other) === measured);
      const rival = measured && this.claims.get(stepKeyId(step.key))?.find(isRival);
      if (!rival) continue;
      const holder = rival.definition && this.manifests.get(rival.definition.root);
      const place = holder ? locate(holder, rival.definition as Field) : rival.reference;
      return `its runs cannot be told from those of ${place}, which is also ${nameStep(step.key)}`;
    }
    return undefined;
  }

  /** Names the manifests of namespaces that were not read, and measured steps that are defined outside the files. */
  private noteOutsiders(): void {
    const { namespaces, defaultNamespace, isEverywhere } = this.evidence;
    for (const manifest of isEverywhere ? [] : this.manifests.values()) {
      const namespace = findNamespace(manifest.root, defaultNamespace);
      if (manifest.kind.isClusterScoped || namespaces.includes(namespace)) continue;
      const template =
        manifest.root.at("metadata", "name").text ?? manifest.root.at("metadata", "generateName").text ?? "";
      this.note(
        manifest,
        manifest.root,
        { namespace, template, step: "" },
        "left",
        `it is in namespace ${namespace}, and not in ${namespaces.join(", ")}`,
      );
    }
    const picked = [...this.measurements.steps.values()].filter(({ key }) => this.isPicked(key));
    const measured = new Set(picked.flatMap(({ key }) => [stepKeyId(key), stepKeyId({ ...key, step: "" })]));
    const outside = this.declared.steps.filter(
      ({ caller, definition, key }) =>
        caller && !(definition && this.manifests.has(definition.root)) && measured.has(stepKeyId(key)),
    );
    for (const [caller, steps] of Map.groupBy(outside, ({ caller }) => caller as Manifest)) {
      for (const [reference, own] of Map.groupBy(steps, ({ reference }) => reference)) {
        const [{ key }] = own as [Step];
        const reason = `it is defined in ${reference}, which is not among these files`;
        this.note(caller, caller.root, own.length > 1 ? { ...key, step: "" } : key, "left", reason);
      }
    }
  }

  /** Runs of another kind can have the same key, and none of its containers. */
  private findMeasured({ key, containers }: DeclaredStep): MeasuredStep | undefined {
    const measured = this.measurements.steps.get(stepKeyId(key));
    return containers.some(({ name }) => measured?.containers.has(name)) ? measured : undefined;
  }

  private isPicked(key: StepKey): boolean {
    return this.evidence.picked?.has(stepKeyId(key)) ?? true;
  }

  private note(
    { file, document }: Manifest,
    field: Field,
    key: StepKey,
    outcome: Omission["outcome"],
    reason: string,
    suffix: string = "",
  ): void {
    this.omissions.push({
      file: file.name,
      line: file.findLine(document, field.path),
      step: nameStep(key) + suffix,
      outcome,
      reason,
    });
  }
}

function findAnchor({ file, document }: Manifest, changes: Outcome["changes"]): string | undefined {
  const parsed = changes.length > 0 && mayShareValues(file.text) && file.documents[document];
  const anchors = changes.flatMap(({ field }) => (parsed && findSharedAnchor(parsed, field.path)) || []);
  return anchors.length > 0 ? `it shares its values through the anchor ${quoted([...new Set(anchors)])}` : undefined;
}

function locate({ file, document }: Manifest, field: Field): string {
  return `${file.name}:${file.findLine(document, field.path)}`;
}
