import type { ObstacleCode } from "../../../proto/findings.ts";
import type { JournalRecord } from "../../../proto/journal.ts";

/** Version 0.1.0 stored a volume's obstacle in words alone. These are that release's words, and they never change. */
const RELEASED_OBSTACLES: [RegExp, ObstacleCode][] = [
  [/^Secret .* does not exist/, "missing-secret"],
  [/^ConfigMap .* does not exist/, "missing-configmap"],
  [/^claim /, "missing-claim"],
  [/has no key/, "missing-key"],
  [/^its host path/, "missing-host-path"],
  [/^storage driver/, "storage-driver"],
  [/attached to another node/, "attached-elsewhere"],
  [/^attaching/, "attach-failed"],
  [/timed out/, "timeout"],
  [/is denied/, "permission-denied"],
];

/** Fills in the fields that today's rules need and that an earlier release did not store. */
export function upgraded(record: JournalRecord): JournalRecord {
  const volume = record.kind === "fact" && record.name === "events" ? record.value.volume : undefined;
  if (volume)
    volume.obstacleCode ??= RELEASED_OBSTACLES.find(([words]) => words.test(volume.obstacle))?.[1] ?? "unknown";
  return record;
}
