import { expect, test } from "bun:test";
import { volumeObstacle } from "../../../agent/model/snapshot/obstacles.ts";
import { upgraded } from "../../../agent/node/journal/upgrade.ts";

/** The kubelet's error, and the words that version 0.1.0 stored for it. */
test.each([
  ['secret "a" not found', 'Secret "a" does not exist'],
  ['configmap "a" not found', 'ConfigMap "a" does not exist'],
  ["references non-existent secret key: k", 'its Secret has no key "k"'],
  ['persistentvolumeclaim "a" not found', 'claim "a" does not exist'],
  ["hostPath type check failed", "its host path does not exist, or is of another type"],
  ["driver name csi.io not found", 'storage driver "csi.io" is not running on this node'],
  ["Multi-Attach error for volume", "it is still attached to another node"],
  ["AttachVolume.Attach failed", "attaching it fails"],
  ["context deadline exceeded", "the mount timed out"],
  ["permission denied", "access to it is denied"],
  ["something new", "the mount fails, as the pod's Events show"],
])("a journal without obstacle codes gets the code of %j", (error, obstacle) => {
  const record = upgraded({ kind: "fact", name: "events", value: { volume: { obstacle, ageMs: 0 } } });
  expect(record.value.volume).toEqual({ obstacle, obstacleCode: volumeObstacle(error).obstacleCode, ageMs: 0 });
});
