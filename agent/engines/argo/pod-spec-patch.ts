import type { V1EnvVar } from "@kubernetes/client-node";
import { orUndefined } from "../../base/errors.ts";
import { parseYamlValue } from "../../base/yaml-value.ts";
import type { ContainerDefinition } from "../../model/definition.ts";
import { Field } from "../../model/manifest.ts";

const PARAMETER = "stepwarden-parameter";

function readPatch(text: string = ""): Field {
  return new Field(
    orUndefined(() => parseYamlValue(text.replace(/\{\{.*?(?:\}\}|$)/gs, PARAMETER), { logLevel: "error" })),
  );
}

/** What a patch says of containers, with one word in place of each parameter. */
export function listPatchedContainers(text: string | undefined): ContainerDefinition[] {
  if (!text) return [];
  const spec = readPatch(text);
  return [...spec.at("containers").items, ...spec.at("initContainers").items].flatMap((container) => {
    const name = container.at("name").text;
    const [command, args] = ["command", "args"].map((key) => container.at(key).value as string[] | undefined);
    const env = container.at("env").items.filter((each) => each.at("name").text);
    return name ? { name, command, args, env: env.map(({ value }) => value as V1EnvVar) } : [];
  });
}

/** False only if the patch certainly leaves the resources of these containers alone, whatever its parameters are. */
export function maySetResources(patch: Field | undefined, containers: string[]): boolean {
  if (!patch?.exists || patch.value === "") return false;
  const spec = readPatch(patch.text);
  const mayHaveResources = ({ value }: Field): boolean =>
    typeof value !== "object" ||
    Object.keys(value ?? {}).some((key) => ["resources", "$patch"].includes(key) || key.includes(PARAMETER));
  const maySetOwn = (container: Field): boolean => {
    const name = container.at("name").text ?? PARAMETER;
    return (name.includes(PARAMETER) || containers.includes(name)) && mayHaveResources(container);
  };
  const lists = [spec.at("containers"), spec.at("initContainers")];
  return mayHaveResources(spec) || lists.some((list) => !!list.text || list.items.some(maySetOwn));
}
