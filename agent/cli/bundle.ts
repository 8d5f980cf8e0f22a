import { createWriteStream, openSync, rmSync, statSync } from "node:fs";
import { release } from "node:os";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { briefOf, codeOf, messageOf, UserError } from "../base/errors.ts";
import { writeTar } from "../base/tar.ts";
import { formatSize } from "../base/units.ts";
import { VERSION } from "../base/version.ts";
import { findSources, type JournalFile } from "../journal/sources.ts";
import { command, JSON_OUTPUT } from "./command.ts";
import { EXAMINE_FLAGS, type Examination, examine } from "./doctor/examine.ts";
import { print, Terminal, toJson, warn } from "./view/terminal.ts";

export default command({
  flags: {
    output: { short: "o", value: "FILE", help: "where to write; - is standard output (a new file here)" },
    ...EXAMINE_FLAGS,
    json: JSON_OUTPUT,
  },
  notes:
    "It holds the journal, status, doctor's checks and versions, and no secret.\n" +
    "From the agent's pod: kubectl exec POD -- stepwarden bundle -o - > bundle.tar.gz",
  async run(flags): Promise<number> {
    const isPiped = flags.output === "-";
    if (isPiped && process.stdout.isTTY) throw new UserError("an archive is not written to a terminal; redirect it");
    // A bundle is wanted most where the agent has never worked, so a missing journal does not stop it.
    const journal = await findSources(flags["state-dir"]).catch((error) => void warn([messageOf(error)]));
    const examination = await examine(flags);
    const time = new Date().toISOString();
    const files = contentsOf(examination, journal ?? [], time);
    if (isPiped) {
      const written = pipeline(writeTar(files), createGzip(), process.stdout, { end: false });
      await written.catch((error) => Promise.reject(unwritable("standard output", error)));
      return 0;
    }
    const node = examination.node?.replace(/[^\w.-]/g, "_") ?? "node";
    const path = flags.output ?? `stepwarden-${node}-${time.replace(/[-:]|\..*/g, "")}.tar.gz`;
    await save(files, path);
    const summary = { path, bytes: statSync(path).size, files: files.map(({ name }) => name) };
    print([flags.json ? toJson(summary, 2) : Terminal.of().line(`wrote ${path} (${formatSize(summary.bytes)})`)]);
    return 0;
  },
});

function contentsOf({ node, status, checks }: Examination, journal: JournalFile[], time: string): JournalFile[] {
  const about = { agentVersion: VERSION, bun: Bun.version, kernel: release(), arch: process.arch, node, time };
  const documents = Object.entries({ about, doctor: checks, ...(status && { status }) });
  return [
    ...documents.map(([name, value]) => ({ name: `${name}.json`, read: () => Buffer.from(toJson(value, 2)) })),
    ...journal.map(({ name, read }) => ({ name: `journal/${name}`, read })),
  ];
}

async function save(files: JournalFile[], path: string): Promise<void> {
  let fd: number | undefined;
  try {
    fd = openSync(path, "wx", 0o600);
    await pipeline(writeTar(files), createGzip(), createWriteStream(path, { fd }));
  } catch (error) {
    if (fd !== undefined) rmSync(path, { force: true });
    throw unwritable(path, error);
  }
}

function unwritable(path: string, error: unknown): UserError {
  if (error instanceof UserError) return error;
  const what = codeOf(error) === "EEXIST" ? "exists already" : `cannot be written (${briefOf(error)})`;
  return new UserError(`${path} ${what}; give another --output, or - for standard output`);
}
