import type { Config } from "../../proto/config.ts";

/** The flags and the configuration of `stepwarden run`. */
export interface Settings {
  node: string;
  kubeletDir: string;
  cgroupDir: string;
  stateDir: string;
  listen: string;
  dryRun: boolean;
  config: Config;
}
