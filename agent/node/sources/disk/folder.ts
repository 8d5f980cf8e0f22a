import { dlopen, type Pointer, ptr, read } from "bun:ffi";
import { closeSync, constants } from "node:fs";
import { constants as system } from "node:os";

/** Bun's `opendir` reads a whole folder at once, which for a million files takes half a second and 160 MiB. */
const libc = dlopen("libc.so.6", {
  openat: { args: ["i32", "ptr", "i32"], returns: "i32" },
  getdents64: { args: ["i32", "ptr", "u32"], returns: "i32" },
  statx: { args: ["i32", "ptr", "i32", "u32", "ptr"], returns: "i32" },
  __errno_location: { returns: "ptr" },
}).symbols;

const [AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_NO_AUTOMOUNT, AT_EMPTY_PATH] = [-100, 0x100, 0x800, 0x1000];
/** A network file system then answers from its cache, so a dead mount point does not block. */
const AT_STATX_DONT_SYNC = 0x4000;
const STAT_FLAGS = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
const [STATX_BASIC_STATS, STATX_ATTR_MOUNT_ROOT, O_CLOEXEC] = [0x7ff, 0x2000, 0o2000000];
const OPEN_FLAGS = constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW | O_CLOEXEC;
/** The name was removed, or now stands for a link or a file. */
const REPLACED: number[] = [system.errno.ENOENT, system.errno.ENOTDIR, system.errno.ELOOP];

/** Offsets in `struct statx`, in words of 32 bits, and in `struct linux_dirent64`, in bytes. */
const STATX = { attributes: 2, links: 4, mode: 7, inode: 8, blocks: 12, device: 34 };
const DIRENT = { length: 16, name: 19 };
const DOT = 0x2e;
const LISTING_BYTES = 4096;

const stats = new Uint32Array(new ArrayBuffer(256));
const noName = new Uint8Array(new ArrayBuffer(1));
const spareListings: Buffer[] = [];

export interface Entry {
  /** What its blocks take, which for a sparse file is less than its length. */
  bytes: number;
  inode: number;
  links: number;
  isFolder: boolean;
  isMount: boolean;
  device: number;
}

/** `gone` is the workload's own doing, and leaves nothing to count. */
export type Failure = "gone" | "unreadable";

/** An open folder and a place in its listing. Names are looked up in the descriptor, so a swapped link leads nowhere. */
export class Folder {
  private readonly listing = spareListings.pop() ?? Buffer.from(new ArrayBuffer(LISTING_BYTES));
  private readonly address = ptr(this.listing);
  private nameAt = 0;
  private nextAt = 0;
  private filled = 0;

  private constructor(
    private readonly fd: number,
    readonly own: Entry,
  ) {}

  static open(path: string): Folder | Failure {
    return Folder.openAt(AT_FDCWD, Buffer.from(`${path}\0`));
  }

  private static openAt(parent: number, name: Pointer | Buffer): Folder | Failure {
    const fd = libc.openat(parent, name, OPEN_FLAGS);
    if (fd < 0) return lastFailure();
    const own = statAt(fd, noName);
    if (typeof own !== "string") return new Folder(fd, own);
    closeSync(fd);
    return own;
  }

  /** Moves on to its next entry, and describes it. */
  next(): Entry | Failure | "end" {
    const { listing } = this;
    for (;;) {
      if (this.nextAt >= this.filled) {
        this.filled = libc.getdents64(this.fd, this.address, LISTING_BYTES);
        this.nextAt = 0;
        if (this.filled <= 0) return this.filled < 0 && lastFailure() === "unreadable" ? "unreadable" : "end";
      }
      const at = this.nextAt + DIRENT.name;
      this.nameAt = at;
      this.nextAt += listing.readUInt16LE(this.nextAt + DIRENT.length);
      const isDots = listing[at] === DOT && listing[at + (listing[at + 1] === DOT ? 2 : 1)] === 0;
      if (!isDots) return statAt(this.fd, (this.address + at) as Pointer);
    }
  }

  get entryName(): string {
    return this.listing.toString("utf8", this.nameAt, this.listing.indexOf(0, this.nameAt));
  }

  openEntry(): Folder | Failure {
    return Folder.openAt(this.fd, (this.address + this.nameAt) as Pointer);
  }

  close(): void {
    closeSync(this.fd);
    if (spareListings.length < 8) spareListings.push(this.listing);
  }
}

function statAt(fd: number, name: Pointer | Uint8Array): Entry | Failure {
  if (libc.statx(fd, name, STAT_FLAGS, STATX_BASIC_STATS, stats) < 0) return lastFailure();
  return {
    bytes: 512 * readWide(STATX.blocks),
    inode: readWide(STATX.inode),
    links: stats[STATX.links] as number,
    isFolder: ((stats[STATX.mode] as number) & constants.S_IFMT) === constants.S_IFDIR,
    isMount: ((stats[STATX.attributes] as number) & STATX_ATTR_MOUNT_ROOT) !== 0,
    device: (stats[STATX.device] as number) * 2 ** 20 + (stats[STATX.device + 1] as number),
  };
}

function readWide(word: number): number {
  return (stats[word] as number) + 2 ** 32 * (stats[word + 1] as number);
}

function lastFailure(): Failure {
  return REPLACED.includes(read.i32(libc.__errno_location() as Pointer)) ? "gone" : "unreadable";
}
