import { existsSync } from "node:fs";
import { join } from "node:path";
import type { VolumePath } from "../../../../proto/snapshot.ts";
import { SECOND } from "../../../base/clock.ts";
import { awaitedExits } from "../../../model/engine.ts";
import type { Probe } from "../probe.ts";
import { namesOf, readTail } from "./volume-file.ts";

export function exitFilesProbe(kubeletDir: string): Probe<"missingExitFiles"> {
  const podsDir = join(kubeletDir, "pods");
  /** True only where the volume is there and plainly lacks the file. */
  const isMissing = (uid: string, file: VolumePath): boolean =>
    readTail(podsDir, namesOf(uid, file)).kind === "missing" &&
    existsSync(join(podsDir, ...namesOf(uid, { ...file, path: [] })));
  return {
    name: "missingExitFiles",
    schedule: {
      topic: (state) =>
        awaitedExits(state)
          .map((exit) => exit.container)
          .join() || undefined,
      gapMs({ facts }, reads) {
        if (reads === 0) return 3 * SECOND;
        return facts.missingExitFiles?.value.length ? 10 * SECOND : Infinity;
      },
    },
    read: (state) =>
      awaitedExits(state)
        .filter(({ files }) => files.every((file) => isMissing(state.pod.uid, file)))
        .map((exit) => exit.container),
  };
}
