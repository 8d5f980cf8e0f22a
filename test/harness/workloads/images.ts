import { chmod, copyFile, mkdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../process.ts";

export const images = {
  pause: "test.invalid/pause:1",
  busybox: "test.invalid/busybox:1",
  executor: (version: string): string => `test.invalid/argoexec:${version}`,
};

/** The files of every test image: busybox, and the stand-in for Argo's executor. */
export async function writeBusyboxRoot(clusterDir: string): Promise<void> {
  const root = join(clusterDir, "busybox");
  const busybox = join(clusterDir, "bin/busybox");
  for (const folder of ["bin", "tmp", "argo-bin"]) await mkdir(join(root, folder), { recursive: true });
  await chmod(join(root, "tmp"), 0o1777);
  await copyFile(busybox, join(root, "bin/busybox"));
  const applets = (await run([busybox, "--list"])).split("\n").filter((name) => name && name !== "busybox");
  await Promise.all(applets.map((name) => symlink("busybox", join(root, "bin", name))));
  await copyFile(join(import.meta.dir, "executor.sh"), join(root, "argo-bin/argoexec"));
  await chmod(join(root, "argo-bin/argoexec"), 0o755);
  await symlink("/argo-bin/argoexec", join(root, "bin/argoexec"));
}
