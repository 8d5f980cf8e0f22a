import { expect, test } from "bun:test";
import { eventsFactOf } from "../../../agent/model/snapshot/events-fact.ts";
import { containerObstacle } from "../../../agent/model/snapshot/obstacles.ts";

const crun = (text) =>
  `failed to create containerd task: failed to create shim task: OCI runtime create failed: ${text}`;

test.each([
  // As crun 1.28 gave them.
  ["executable file `absent` not found in $PATH: No such file or directory", "its command is not in the image"],
  ["executable file `/bin/absent` not found: No such file or directory", "its command is not in the image"],
  ["the path `/etc/hosts` exists but it is not executable: Operation not permitted", "permission is denied"],
  ["the path `/tmp` is not a regular file: Operation not permitted", "permission is denied"],
  ["chdir to `/bin/busybox/x`: Not a directory", "its command or working folder does not exist"],
  ["mount `/var/lib/kubelet/pods/a/volumes/b` to `bin/busybox`: Not a directory", "a mount fails"],
  ["the memory limit could be too low: read from the init process", "its memory limit is too low to start it"],
  // The same forms, with other errors of the C library.
  ["chdir to `/work`: Permission denied", "permission is denied"],
  ["chdir to `/work`: No such file or directory", "its command or working folder does not exist"],
  ["mkdir `/work`: No space left on device", "the node's disk is full"],
  ["exec container process `/app`: Exec format error", "its command is not a program for this machine"],
  ["the flux capacitor is cold", undefined],
])("a container's error: %s", (text, obstacle) => {
  expect(containerObstacle(crun(text))?.obstacle).toBe(obstacle);
});

test.each([
  ["write to `/proc/sys/net/ipv4/ip_local_port_range`: Invalid argument", "invalid-spec"],
  ["the memory limit could be too low: read from the init process", "memory-limit-too-low"],
  ["clone: Cannot allocate memory", "memory-limit-too-low"],
])("a sandbox's error: %s", (text, cause) => {
  const event = { reason: "FailedCreatePodSandBox", message: crun(text), lastTimestamp: new Date(1000), metadata: {} };
  expect(eventsFactOf([event], 2000).sandbox?.cause).toBe(cause);
});
