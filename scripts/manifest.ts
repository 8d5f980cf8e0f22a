import { join } from "node:path";
import { parseAllDocuments, stringify } from "yaml";

const DEPLOY = join(import.meta.dir, "..", "deploy");
export const MANIFEST = join(DEPLOY, "plain", "stepwarden.yaml");

const HEADER = "# Generated from deploy/chart by `npm run generate`. It needs Kubernetes 1.30 or later.\n";
const HELM_LABELS = ["helm.sh/chart", "app.kubernetes.io/managed-by"];

interface KubeObject {
  kind: string;
  metadata: { name: string };
}

/** The chart with its default values, in a form that does not depend on Helm's version. */
export async function plainManifest(helm: string): Promise<string> {
  const flags = ["--namespace=stepwarden", "--kube-version=1.30.0", "--set=sweeper.hooks=false"];
  const rendered = await Bun.$`${helm} template stepwarden ${join(DEPLOY, "chart")} ${flags}`.text();
  const objects: KubeObject[] = parseAllDocuments(rendered).flatMap((document) => document.toJS() ?? []);
  const key = ({ kind, metadata }: KubeObject): string => `${kind} ${metadata.name}`;
  const withoutHelm = (name: string, value: unknown): unknown => (HELM_LABELS.includes(name) ? undefined : value);
  const documents = objects
    .sort((a, b) => (key(a) < key(b) ? -1 : 1))
    .map((object) => stringify(object, withoutHelm, { lineWidth: 120, version: "1.1" }));
  return HEADER + documents.join("---\n");
}

if (import.meta.main) {
  const helm = Bun.which("helm");
  if (!helm) {
    console.error("generating the plain manifest needs helm on PATH");
    process.exit(2);
  }
  await Bun.write(MANIFEST, await plainManifest(helm));
}
