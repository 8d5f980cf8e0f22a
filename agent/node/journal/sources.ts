import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { codeOf, messageOf, UserError } from "../../base/errors.ts";
import { readTar } from "../../base/tar.ts";
import { isSegmentName, journalDir } from "./segments.ts";

const READS_PER_COLLECTION = 2;

/** One file of a journal, read only when it is wanted. */
export interface JournalFile {
  name: string;
  read(): Buffer;
}

/** `path` is a state folder, the journal's folder, one of its files, or a bundle. */
export async function findSources(path: string): Promise<JournalFile[]> {
  try {
    const sources = statSync(path).isDirectory() ? inFolder(findJournal(path)) : await inFile(path);
    if (sources.length > 0) return sources;
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw unreadable(path, error);
  }
  const what = existsSync(path) ? `there is no journal in ${path}` : `${path} does not exist`;
  throw new UserError(`${what}; give the agent's state folder, or a bundle`);
}

export function findJournal(dir: string): string {
  return readdirSync(dir).some(isSegmentName) ? dir : journalDir(dir);
}

function inFolder(dir: string): JournalFile[] {
  const read = (path: string): Buffer => {
    try {
      return collecting(readFileSync(path));
    } catch (error) {
      // A running agent may drop a file at any moment.
      if (codeOf(error) === "ENOENT") return Buffer.alloc(0);
      throw unreadable(path, error);
    }
  };
  const names = readdirSync(dir).filter(isSegmentName).sort();
  return names.map((name) => ({ name, read: () => read(join(dir, name)) }));
}

async function inFile(path: string): Promise<JournalFile[]> {
  const whole = readFileSync(path);
  const isGzip = whole[0] === 0x1f && whole[1] === 0x8b;
  if (!isGzip && whole.toString("latin1", 257, 262) !== "ustar") return [{ name: basename(path), read: () => whole }];
  return inBundle(isGzip ? createGunzip().end(whole) : Readable.from(whole));
}

/** A function of its own, so that what it returns does not keep the whole archive in memory. */
async function inBundle(archive: Readable): Promise<JournalFile[]> {
  const sources: JournalFile[] = [];
  for await (const { name, bytes } of readTar(archive)) {
    if (!isSegmentName(basename(name))) continue;
    // The files are read in any order, and the agent's pod has no room to unpack them, so each is kept compressed.
    const packed = Bun.zstdCompressSync(bytes);
    sources.push({ name: basename(name), read: () => collecting(Bun.zstdDecompressSync(packed)) });
    collecting(bytes);
  }
  return sources;
}

let reads = 0;

/** Left to itself, the collector lets the garbage of a full journal outgrow the pod's memory limit. */
function collecting(bytes: Buffer): Buffer {
  if (++reads % READS_PER_COLLECTION === 0) Bun.gc(true);
  return bytes;
}

function unreadable(path: string, error: unknown): UserError {
  const cause = codeOf(error) === "EACCES" ? "permission denied; run this as root" : messageOf(error);
  return new UserError(`${path} cannot be read: ${cause}`);
}
