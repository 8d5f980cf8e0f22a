import { expect, test } from "bun:test";
import { readDefinition } from "../../../agent/engines/argo/definition.ts";

function readMain(spec, template = {}) {
  const container = { command: ["load"], env: [{ name: "OWN", value: "1" }] };
  const workflow = {
    metadata: { name: "etl" },
    spec: { templates: [{ name: "work", container, ...template }], ...spec },
  };
  const nodes = { etl: { id: "etl", name: "etl", type: "Pod", templateName: "work" } };
  const [{ command, args, env }] = readDefinition(workflow, nodes).steps[0].containers;
  return { command, args, env: Object.fromEntries(env.map(({ name, value }) => [name, value])) };
}

const patch = (container) => JSON.stringify({ containers: [{ name: "main", ...container }] });
const setting = (name, value) => ({ env: [{ name, value }] });

test("a step has what templateDefaults and each podSpecPatch give it, in Argo's order", () => {
  const templateDefaults = { container: { args: ["-v"], env: [...setting("OWN", "0").env, ...setting("A", "1").env] } };
  expect(readMain({ templateDefaults })).toEqual({ command: ["load"], args: ["-v"], env: { OWN: "1", A: "1" } });
  const podSpecPatch = patch({ command: ["drop"], ...setting("B", "run") });
  expect(readMain({ podSpecPatch }, { podSpecPatch: patch(setting("B", "step")) })).toEqual({
    command: ["drop"],
    env: { OWN: "1", B: "step" },
  });
});

test.each([
  patch({ resources: { limits: { memory: "{{inputs.parameters.size}}" } } }),
  patch({ name: "wait", ...setting("B", "1") }),
  "containers: 3",
  "{",
])("the patch %s changes no command and no variable", (podSpecPatch) => {
  expect(readMain({ podSpecPatch })).toEqual(readMain({}));
});
