import { expect, test } from "bun:test";
import { KINDS } from "../../../agent/engines/catalog.ts";
import { MANIFEST_KINDS } from "../../../agent/engines/manifests.ts";
import { noHelm, ofKind, render } from "./render.ts";

const readerOf = (objects) => ofKind(objects, "ClusterRole").find(({ metadata }) => metadata.name.endsWith("-reader"));

test.skipIf(noHelm)(
  "the reader role is given to nobody, and grants what the engines' kinds need and no more",
  async () => {
    const right = (verb, { apiVersion, plural }) => `${verb} ${plural}.${apiVersion.replace(/\/?v\w+$/, "")}`;
    const needed = KINDS.flatMap(({ resource, reports }) => [
      right("get", resource),
      right("list", resource),
      ...(reports ? [right("list", reports.resource)] : []),
    ]);
    const objects = await render();
    const { metadata, rules } = readerOf(objects);
    const granted = rules.flatMap(({ apiGroups, resources, verbs }) =>
      resources.flatMap((resource) => verbs.map((verb) => `${verb} ${resource}.${apiGroups}`)),
    );
    const lists = [
      "events.",
      "limitranges.",
      "resourcequotas.",
      "customruns.tekton.dev",
      "workloads.kueue.x-k8s.io",
      "runrecords.history.stepwarden",
      "steplogs.history.stepwarden",
      "templaterecords.history.stepwarden",
    ].map((name) => `list ${name}`);
    const callers = MANIFEST_KINDS.flatMap(({ callers }) => (callers ? right("list", callers) : []));
    expect(granted.sort()).toEqual(
      [...new Set([...needed, ...callers, "get pods/log.", "get namespaces.", ...lists])].sort(),
    );
    expect(JSON.stringify(metadata)).not.toContain("aggregate-to");
    expect(objects.filter(({ roleRef }) => roleRef?.name === metadata.name)).toEqual([]);
  },
);

test.skipIf(noHelm).each([{ reader: false }, { create: false }])("rbac %j leaves it out", async (rbac) => {
  expect(readerOf(await render({ rbac }))).toBeUndefined();
});
