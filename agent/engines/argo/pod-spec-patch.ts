import { parse } from "yaml";
import { orUndefined } from "../../base/errors.ts";
import { Field } from "../../model/manifest.ts";

const PARAMETER = "stepwarden-parameter";

/** False only if the patch certainly leaves the resources of these containers alone, whatever its parameters are. */
export function maySetResources(patch: Field | undefined, containers: string[]): boolean {
  if (!patch?.exists || patch.value === "") return false;
  const text = patch.text?.replace(/\{\{.*?(?:\}\}|$)/gs, PARAMETER) ?? "";
  const spec = new Field(orUndefined(() => parse(text, { logLevel: "error" })));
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
