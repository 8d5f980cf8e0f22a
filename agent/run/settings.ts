import type { Config } from "../../proto/config.ts";

/** All that `stepwarden run` was told. */
export interface Settings {
  node: string;
  kubeletDir: string;
  cgroupDir: string;
  stateDir: string;
  listen: string;
  dryRun: boolean;
  config: Config;
}
