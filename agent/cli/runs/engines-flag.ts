import type { EngineDeclaration } from "../../../proto/engines.ts";
import { loadConfig } from "../../config/load.ts";
import { withBuiltIn } from "../../engines/index.ts";
import { CONFIG } from "../command.ts";

export const ENGINES_FLAG = { ...CONFIG, help: "a configuration whose `engines` declares an engine of your own" };

export async function loadEngines(path: string | undefined): Promise<EngineDeclaration[]> {
  return withBuiltIn((await loadConfig(path)).engines);
}
