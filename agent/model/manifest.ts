import type { V1ObjectMeta } from "@kubernetes/client-node";
import { TEMPLATE_ANNOTATION } from "../../proto/names.ts";
import type { Resource } from "../base/resources.ts";
import { readTemplateAnnotation, type StepKey } from "./step-key.ts";

export type Path = (string | number)[];

/** A place in a manifest. Nothing has validated the manifest, so any place may be empty or hold the wrong type. */
export class Field {
  readonly root: Field;

  constructor(
    readonly value: unknown,
    /** From the start of its YAML document. */
    readonly path: Path = [],
    root?: Field,
  ) {
    this.root = root ?? this;
  }

  get exists(): boolean {
    return this.value !== undefined && this.value !== null;
  }

  get text(): string | undefined {
    return ["string", "number"].includes(typeof this.value) ? String(this.value) || undefined : undefined;
  }

  get items(): Field[] {
    return Array.isArray(this.value) ? this.value.map((_, index) => this.at(index)) : [];
  }

  at(...keys: Path): Field {
    const step = (value: unknown, key: string | number): unknown =>
      typeof value === "object" && value !== null ? (value as Record<string, unknown>)[key] : undefined;
    return new Field(keys.reduce(step, this.value), [...this.path, ...keys], this.root);
  }

  /** The item of this list that has the name. */
  named(name: string | undefined, key: string = "name"): Field | undefined {
    return this.items.find((item) => item.at(key).text === name);
  }
}

export interface DeclaredContainer {
  /** As its pod has it. */
  name: string;
  /** Where its own requests and limits are, or would be. */
  resources: Field;
  /** Those that it inherits where it states none. */
  defaults?: Field;
}

/** A step that a manifest runs. Several may have one definition. */
export interface DeclaredStep {
  /** The step's name is empty if it stands for all those of a template that was not found. */
  key: StepKey;
  /** What holds its containers, which may be in another manifest. Absent if that was not found. */
  definition?: Field;
  containers: DeclaredContainer[];
  /** What it refers to for its definition, such as `Task build`. */
  reference?: string;
  /** Why its pod's resources may not be those that its containers state. */
  obstacle?: string;
  /** It may well never run under this key, as when a template is only ever called by others. */
  isOptional: boolean;
  /** Other manifests can refer to its definition. `same-name` if their step then has the name of this one. */
  callers?: "same-name" | "any-name";
}

/** Looks among the files first, and then in the cluster. A kind that has no namespace ignores it. */
export type FindManifest = (kind: string, namespace: string, name: string | undefined) => Field | undefined;

export interface ManifestKind {
  group: string;
  name: string;
  isClusterScoped?: true;
  /** Where the cluster's own are listed, if one of them can run a step that another manifest defines. */
  callers?: Resource & { labelSelector?: string };
  listSteps(manifest: Field, namespace: string, find: FindManifest): DeclaredStep[];
}

/** What decides a template's name. `inherited` is metadata that the run gets too, the strongest first. */
export function readMetadata(metadata: Field, ...inherited: (Field | undefined)[]): V1ObjectMeta {
  const [name, generateName] = ["name", "generateName"].map((key) => metadata.at(key).text);
  const annotation = [metadata, ...inherited].map((each) => each?.at("annotations", TEMPLATE_ANNOTATION).text);
  return { name, generateName, annotations: { [TEMPLATE_ANNOTATION]: annotation.find(Boolean) ?? "" } };
}

/** The template that the annotation gives a pod which gets all of this metadata, the strongest first. */
export function findPodTemplate(...metadata: (Field | undefined)[]): string | undefined {
  return readTemplateAnnotation(readMetadata(new Field({}), ...metadata));
}
