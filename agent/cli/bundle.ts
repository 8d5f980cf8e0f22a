import { createReadStream, createWriteStream, openSync, rmSync, statSync } from "node:fs";
import { release } from "node:os";
import { compose } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { briefOf, codeOf, messageOf, UserError } from "../base/errors.ts";
import { readTar, writeTar } from "../base/tar.ts";
import { formatSize } from "../base/units.ts";
import { VERSION } from "../base/version.ts";
import { type Examination, examine } from "../node/doctor/examine.ts";
import { findSources, type JournalFile } from "../node/journal/sources.ts";
import { command, type Values } from "./command.ts";
import { EXAMINE_FLAGS, JSON_OUTPUT } from "./flags.ts";
import { print, warn } from "./output.ts";
import { NODE_FLAGS, runHere } from "./remote/flags.ts";
import { Terminal, toJson } from "./view/terminal.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

interface Archive {
  node?: string;
  bytes: AsyncIterable<Buffer>;
  /** Of its files, where they are known without reading it. */
  names?: string[];
}

export default command({
  flags: {
    output: { short: "o", value: "FILE", help: "where to write; - is standard output (a new file here)" },
    ...EXAMINE_FLAGS,
    json: JSON_OUTPUT,
    ...NODE_FLAGS,
  },
  notes:
    "It holds the journal, status, doctor's checks and versions, and no secret.\n" +
    "With --node, the archive is written on this machine.",
  async run(flags): Promise<number> {
    const isPiped = flags.output === "-";
    if (isPiped && process.stdout.isTTY) throw new UserError("an archive is not written to a terminal; redirect it");
    const time = new Date().toISOString();
    if (!flags.node) runHere(flags);
    const archive = flags.node
      ? { node: flags.node, bytes: (await import("./remote/examine.ts")).bundleOn(flags.node, flags) }
      : await archiveHere(flags, time);
    if (isPiped) {
      const written = pipeline(archive.bytes, process.stdout, { end: false });
      await written.catch((error) => Promise.reject(unwritable("standard output", error)));
      return 0;
    }
    const node = archive.node?.replace(/[^\w.-]/g, "_") ?? "node";
    const path = flags.output ?? `stepwarden-${node}-${time.replace(/[-:]|\..*/g, "")}.tar.gz`;
    const files = await save(archive, path);
    const summary = { path, bytes: statSync(path).size, files };
    print([flags.json ? toJson(summary, 2) : Terminal.of().line(`wrote ${path} (${formatSize(summary.bytes)})`)]);
    return 0;
  },
});

async function archiveHere(flags: Values<typeof EXAMINE_FLAGS>, time: string): Promise<Archive> {
  // A bundle is wanted most where the agent has never worked, so a missing journal does not stop it.
  const journal = await findSources(flags["state-dir"]).catch((error) => void warn([messageOf(error)]));
  const examination = await examine(flags);
  const files = contentsOf(examination, journal ?? [], time);
  return {
    node: examination.node,
    bytes: compose(writeTar(files), createGzip()),
    names: files.map(({ name }) => name),
  };
}

function contentsOf({ node, status, checks }: Examination, journal: JournalFile[], time: string): JournalFile[] {
  const about = { agentVersion: VERSION, bun: Bun.version, kernel: release(), arch: process.arch, node, time };
  const documents = Object.entries({ about, doctor: checks, ...(status && { status }) });
  return [
    ...documents.map(([name, value]) => ({ name: `${name}.json`, read: () => Buffer.from(toJson(value, 2)) })),
    ...journal.map(({ name, read }) => ({ name: `journal/${name}`, read })),
  ];
}

/** Leaves the whole archive or no file, and returns the names in it. */
async function save({ bytes, names }: Archive, path: string): Promise<string[]> {
  let fd: number | undefined;
  const abandon = (signal: NodeJS.Signals): void => {
    rmSync(path, { force: true });
    process.kill(process.pid, signal);
  };
  try {
    fd = openSync(path, "wx", 0o600);
    for (const signal of SIGNALS) process.once(signal, abandon);
    await pipeline(bytes, createWriteStream(path, { fd }));
    return (
      names ?? (await Array.fromAsync(readTar(compose(createReadStream(path), createGunzip())), ({ name }) => name))
    );
  } catch (error) {
    if (fd !== undefined) rmSync(path, { force: true });
    throw unwritable(path, error);
  } finally {
    for (const signal of SIGNALS) process.off(signal, abandon);
  }
}

function unwritable(path: string, error: unknown): UserError {
  if (error instanceof UserError) return error;
  const what = codeOf(error) === "EEXIST" ? "exists already" : `cannot be written (${briefOf(error)})`;
  return new UserError(`${path} ${what}; give another --output, or - for standard output`);
}
