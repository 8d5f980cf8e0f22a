import { join } from "node:path";
import { debianRoot } from "./debian-root.ts";

/** The first Debian release with containerd 2. */
/** It is not released yet, so a new cache can bring newer versions. */
const suite = "forky";

const packages = [
  ...["linux-image-cloud-amd64", "tiny-initramfs", "kmod", "systemd-sysv", "dbus", "mount", "busybox-static"],
  ...["containerd", "runc", "crun", "containernetworking-plugins"],
];

/** All that depends on the cluster is on a second disk, so that this one can be cached. */
const bootUnit = `[Service]
Type=oneshot
ExecStart=mount -o ro /dev/vdb /mnt
ExecStart=bash /mnt/boot.sh
StandardOutput=journal+console`;

const finish = `
  units=root/etc/systemd/system
  echo '${bootUnit}' >$units/join-cluster.service
  ln -s ../join-cluster.service $units/multi-user.target.wants/
  rm $units/multi-user.target.wants/containerd.service
  # Without udev no device unit appears, and a login prompt would wait for the console's.
  ln -s /dev/null $units/serial-getty@.service
  # The initramfs that the install made has the drivers of this machine's disk.
  chroot root mktirfs --auto-modules=no --include-modules=virtio_blk --microcode=no -o /initrd "$(ls root/lib/modules)"
  mv root/initrd initrd
  mv root/boot/vmlinuz-* kernel
  mke2fs -q -t ext4 -O ^has_journal -d root disk 8G
  rm -rf --one-file-system root`;

/** The emulated node's system. Building it takes a few minutes, once. */
export async function systemDisk(): Promise<{ kernel: string; initrd: string; disk: string }> {
  const dir = await debianRoot("emulated-node", suite, packages, finish);
  return { kernel: join(dir, "kernel"), initrd: join(dir, "initrd"), disk: join(dir, "disk") };
}
