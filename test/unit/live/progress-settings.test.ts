import { expect, test } from "bun:test";
import { snapshotOf } from "../../../agent/engines/catalog.ts";

const volumes = [
  { name: "out", emptyDir: {} },
  { name: "claim", persistentVolumeClaim: {} },
];
const env = [
  { name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
  { name: "KEY", value: "secret" },
];

function snapshot(annotations, mount = {}) {
  const volumeMounts = [
    { name: "out", mountPath: "/work/", ...mount },
    { name: "claim", mountPath: "/work/data" },
  ];
  return snapshotOf({
    metadata: { uid: "u", name: "p", namespace: "ci", labels: { "stepwarden/watch": "true" }, annotations },
    spec: { volumes, containers: [{ name: "main", workingDir: "/work/run", env, volumeMounts }] },
  });
}

test.each([
  ["/work/progress", {}, ["progress"]],
  [" /work//a/./b/../progress\n", {}, ["a", "progress"]],
  ["progress", {}, ["run", "progress"]],
  ["/work/progress", { subPath: "x/y" }, ["x", "y", "progress"]],
  ["/work/progress", { subPathExpr: "$(POD)" }, ["p", "progress"]],
  ["/progress", { mountPath: "/progress", subPath: "file" }, ["file"]],
  ["/work/progress", { subPathExpr: "$(KEY)" }, undefined],
  ["/work/progress", { subPath: "../other" }, undefined],
  ["/work/../etc/shadow", {}, undefined],
  ["/workshop/progress", {}, undefined],
  ["/work/data/progress", {}, undefined],
  ["/work", {}, undefined],
])("%j with the mount %j is %j in the volume", (given, mount, path) => {
  const { progressFile, badAnnotation } = snapshot({ "stepwarden/progress-file": given }, mount);
  expect([progressFile, badAnnotation]).toEqual(
    path ? [{ volume: "out", path }, undefined] : [undefined, "progress-file"],
  );
});

test.each([
  ["1h30m", 5_400_000, undefined],
  ["600", undefined, "stall-after"],
  ["0s", undefined, "stall-after"],
])("stall-after %j", (given, stallAfterMs, badAnnotation) => {
  const pod = snapshot({ "stepwarden/progress-file": "/work/p", "stepwarden/stall-after": given });
  expect([pod.stallAfterMs, pod.badAnnotation]).toEqual([stallAfterMs, badAnnotation]);
});

test.each([
  ["true", true],
  ["True", true],
  ["yes", true],
  ["false", false],
])("keep: %j keeps: %p", (given, keep) => {
  expect(snapshot({ "stepwarden/keep": given }).keep).toBe(keep);
});
