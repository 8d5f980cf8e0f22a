import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { extract, pack } from "tar-stream";

export type TarEntry = Parameters<ReturnType<typeof pack>["entry"]>[0] & { read?(): Buffer };

/** A tar archive of these entries. Each is read only when its turn comes. */
export function writeTar(entries: TarEntry[]): Readable {
  const tar = pack();
  const fill = async (): Promise<void> => {
    for (const { read, ...header } of entries) await new Promise((done) => tar.entry(header, read?.() ?? "", done));
    tar.finalize();
  };
  fill().catch((error) => tar.destroy(error));
  return Readable.from(tar);
}

/** The files of a tar archive, one at a time. */
export async function* readTar(archive: Readable): AsyncGenerator<{ name: string; bytes: Buffer }> {
  const tar = extract();
  // A failure also destroys `tar`, and so is thrown by the loop.
  pipeline(archive, tar as unknown as NodeJS.WritableStream).catch(() => {});
  for await (const entry of tar) {
    const bytes = Buffer.concat((await Array.fromAsync(entry)) as Buffer[]);
    if (entry.header.type === "file") yield { name: entry.header.name, bytes };
  }
}
