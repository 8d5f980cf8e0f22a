import { findManifestKind } from "../engines/manifests.ts";
import type { DeclaredStep, Field, FindManifest, ManifestKind } from "../model/manifest.ts";
import type { Manifest } from "./manifest-file.ts";

export interface Scope {
  /** That of a manifest which names none. */
  defaultNamespace: string;
  /** Those whose runs were read. */
  namespaces: string[];
  /** No other namespace has any. */
  isEverywhere: boolean;
}

export interface Declarations {
  /** `caller` is the manifest that runs the step. It is absent for an object of the cluster. */
  steps: (DeclaredStep & { caller?: Manifest })[];
  /** For a manifest that has the kind, namespace and name of another: that other. */
  twins: Map<Manifest, Manifest>;
}

export function findNamespace(root: Field, defaultNamespace: string): string {
  return root.at("metadata", "namespace").text ?? defaultNamespace;
}

/** The steps that the files run, and those that the cluster's objects run, which may be defined in the files. */
export function declareSteps(manifests: Manifest[], objects: Field[], scope: Scope): Declarations {
  const all = [
    ...manifests.map((caller) => ({ root: caller.root, kind: caller.kind, caller })),
    ...objects.flatMap((root) => {
      const kind = findManifestKind(root);
      return kind ? { root, kind, caller: undefined } : [];
    }),
  ];
  const identify = ({ root, kind }: { root: Field; kind: ManifestKind }): string =>
    [
      kind.name,
      kind.isClusterScoped ? "" : findNamespace(root, scope.defaultNamespace),
      root.at("metadata", "name").text,
    ].join("/");
  const byName = Map.groupBy(
    all.filter(({ root }) => root.at("metadata", "name").text),
    identify,
  );
  const find: FindManifest = (kind, namespace, name) =>
    (byName.get(`${kind}/${namespace}/${name}`) ?? byName.get(`${kind}//${name}`))?.[0]?.root;

  const twins = new Map<Manifest, Manifest>();
  for (const same of byName.values()) {
    const [first, ...others] = same.flatMap(({ caller }) => caller ?? []);
    for (const other of others) twins.set(other, first as Manifest).set(first as Manifest, other);
  }
  const steps = all.flatMap(({ root, kind, caller }) =>
    (kind.isClusterScoped ? scope.namespaces : [findNamespace(root, scope.defaultNamespace)]).flatMap((namespace) =>
      kind.listSteps(root, namespace, find).map((step) => ({
        ...step,
        caller,
        isOptional: step.isOptional || !!kind.isClusterScoped,
      })),
    ),
  );
  return { steps, twins };
}
