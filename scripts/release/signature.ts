import { readFile, writeFile } from "node:fs/promises";

/** Offsets and codes from <mach-o/loader.h>, for a 64-bit file. */
const HEADER = { commandCount: 16, commandsSize: 20, size: 32 };
const SEGMENT = { code: 0x19, name: 8, fileOffset: 40, fileSize: 48 };
const SIGNATURE = { code: 0x1d, dataOffset: 8, size: 16 };

/** Where each load command starts. */
function loadCommandsOf(file: Buffer): number[] {
  const offsets: number[] = [];
  for (let at = HEADER.size; offsets.length < file.readUInt32LE(HEADER.commandCount); at += file.readUInt32LE(at + 4)) {
    offsets.push(at);
  }
  return offsets;
}

/** Where a Mach-O file's code signature starts, if it has one. It is the end of the file. */
export function signatureOffsetOf(file: Buffer): number | undefined {
  const last = loadCommandsOf(file).at(-1) ?? 0;
  return file.readUInt32LE(last) === SIGNATURE.code ? file.readUInt32LE(last + SIGNATURE.dataOffset) : undefined;
}

/**
 * Does what `codesign --remove-signature` does on a Mac. For arm64, Bun signs the executables that it compiles. For amd64
 * it leaves its own signature, which no longer matches. macOS can kill such a program, but on Intel it runs an unsigned one.
 */
export async function removeSignature(path: string): Promise<void> {
  const file = await readFile(path);
  const end = signatureOffsetOf(file);
  const commands = loadCommandsOf(file);
  const isLinkEdit = (at: number): boolean =>
    file.readUInt32LE(at) === SEGMENT.code &&
    file.toString("latin1", at + SEGMENT.name, at + 24).startsWith("__LINKEDIT");
  const linkEdit = commands.find(isLinkEdit);
  if (end === undefined || linkEdit === undefined) throw new Error(`${path} does not end with a code signature`);

  file.writeBigUInt64LE(BigInt(end) - file.readBigUInt64LE(linkEdit + SEGMENT.fileOffset), linkEdit + SEGMENT.fileSize);
  const commandsSize = file.readUInt32LE(HEADER.commandsSize) - SIGNATURE.size;
  file.writeUInt32LE(commands.length - 1, HEADER.commandCount);
  file.writeUInt32LE(commandsSize, HEADER.commandsSize);
  file.fill(0, HEADER.size + commandsSize, HEADER.size + commandsSize + SIGNATURE.size);
  await writeFile(path, file.subarray(0, end));
}
