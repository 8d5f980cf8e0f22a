import { quoted } from "../../../base/text.ts";
import type { Source } from "../source.ts";
import { checkPodsFolder, NOT_MOUNTED } from "./check.ts";
import { exitFilesProbe } from "./exit-files.ts";
import { mountsProbe, unreadableMounts } from "./mounts.ts";

export const volumes: Source<"missingExitFiles" | "mounts"> = {
  facts: {
    missingExitFiles: {
      origin: "the exit files",
      describe: (containers) => (containers.length > 0 ? `${quoted(containers)} left no exit file` : ""),
      assumed: [[], "no exit file was missing"],
    },
    mounts: {
      origin: "the node's mounts",
      describe: (names) => (names?.length ? `${quoted(names)} is still mounted` : ""),
      assumed: [[], "no volume was still mounted"],
    },
  },
  mounts: ["pods"],
  checks: ({ config, kubeletDir, uids }) => [config.readKubeletDir ? checkPodsFolder(kubeletDir, uids) : NOT_MOUNTED],
  start: ({ config, kubeletDir }) =>
    config.readKubeletDir ? [exitFilesProbe(kubeletDir), mountsProbe] : [unreadableMounts],
};
