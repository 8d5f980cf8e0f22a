import { cgroups } from "./cgroups/index.ts";
import { events } from "./events/index.ts";
import { evictions } from "./evictions/index.ts";
import { headroom } from "./headroom/index.ts";
import { kernel } from "./kernel/index.ts";
import { logs } from "./logs/index.ts";
import { pods } from "./pods/index.ts";
import { progress } from "./progress/index.ts";
import { signs } from "./signs/index.ts";
import { usage } from "./usage/index.ts";
import { volumes } from "./volumes/index.ts";

/** The sources for every engine's pods. One that reads an engine's own objects is in that engine's folder. */
export const COMMON_SOURCES = [
  pods,
  events,
  evictions,
  volumes,
  usage,
  headroom,
  cgroups,
  progress,
  kernel,
  logs,
  signs,
] as const;
