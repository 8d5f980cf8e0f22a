import { collectGarbage } from "./garbage.ts";

const BLOCK_BYTES = 128 * 1024;
const OPEN_BLOCKS = 8;
const READS_PER_COLLECTION = 4;

/** Gives back a value that has been put aside. */
export type Kept<T> = () => T;
export type Keep = <T>(value: T) => Kept<T>;

export const keepAsIs: Keep = (value) => () => value;

interface Block {
  /** Each value's JSON, until the block is full and then while it is among those last read. */
  texts?: string[];
  values?: unknown[];
  packed?: Uint8Array;
}

/**
 * Keeps plain JSON values compressed, in blocks, where as objects they would take dozens of times the memory. They are
 * quickest to read in about the order in which they were kept. What comes back is a copy.
 */
export function keepPacked(): Keep {
  let filling: Block = { texts: [] };
  let [bytes, reads] = [0, 0];
  const open: Block[] = [];
  const read = (block: Block, place: number): unknown => {
    if (!block.texts) {
      if (++reads % READS_PER_COLLECTION === 0) {
        // A value that outlived one collection would stay until a full one.
        for (const each of open) each.values = undefined;
        collectGarbage();
      }
      block.texts = Bun.zstdDecompressSync(block.packed as Uint8Array)
        .toString()
        .split("\n");
      if (open.push(block) > OPEN_BLOCKS) shut(open.shift() as Block);
    }
    block.values ??= [];
    block.values[place] ??= JSON.parse(block.texts[place] as string);
    return block.values[place];
  };
  return <T>(value: T): Kept<T> => {
    const [block, text] = [filling, JSON.stringify(value)];
    const place = (block.texts as string[]).push(text) - 1;
    bytes += text.length;
    if (bytes >= BLOCK_BYTES) {
      // A copy, since the compressor's own buffer has room for the whole text.
      block.packed = new Uint8Array(Bun.zstdCompressSync((block.texts as string[]).join("\n"), { level: 1 }));
      shut(block);
      [filling, bytes] = [{ texts: [] }, 0];
    }
    return bind(read, block, place) as Kept<T>;
  };
}

function shut(block: Block): void {
  block.texts = block.values = undefined;
}

/** A closure made beside the value could keep it alive. */
function bind(read: (block: Block, place: number) => unknown, block: Block, place: number): Kept<unknown> {
  return () => read(block, place);
}
