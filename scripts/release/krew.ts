import { stringify } from "yaml";
import { version } from "../../package.json";
import type { Platform } from "./platforms.ts";

export interface Download extends Platform {
  uri: string;
  sha256: string;
}

const DESCRIPTION = `Says why an Argo Workflow, a Tekton run or a Job is stuck or has failed, and
lists the runs that are held up. That needs nothing installed in the cluster.
With the stepwarden agent on the nodes, it also shows each step's progress,
and the memory and CPU that the step should request.
`;

export function krewManifest(downloads: Download[]): string {
  const platforms = downloads.map(({ os, arch, uri, sha256 }) => ({
    selector: { matchLabels: { os, arch } },
    uri,
    sha256,
    bin: "stepwarden",
  }));
  const manifest = {
    apiVersion: "krew.googlecontainertools.github.com/v1alpha2",
    kind: "Plugin",
    metadata: { name: "stepwarden" },
    spec: {
      version: `v${version}`,
      shortDescription: "Explain why a workflow step is stuck",
      description: DESCRIPTION,
      platforms,
    },
  };
  return stringify(manifest, { blockQuote: "literal" });
}
