import type { Field, ManifestKind } from "../model/manifest.ts";
import { argoManifests } from "./argo/manifest.ts";
import { jobManifests } from "./job/manifest.ts";
import { tektonManifests } from "./tekton/manifest.ts";

/** The manifests that advice can be written into. They are listed apart from the engines, which the agent loads. */
export const MANIFEST_KINDS: readonly ManifestKind[] = [...argoManifests, ...tektonManifests, ...jobManifests];

export function findManifestKind(manifest: Field): ManifestKind | undefined {
  const [group] = manifest.at("apiVersion").text?.split("/") ?? [];
  return MANIFEST_KINDS.find((kind) => kind.group === group && kind.name === manifest.at("kind").text);
}
