/** Returns a function that takes each chunk of a byte stream, and gives the lines that the chunk completes. */
export function lineSplitter(): (chunk: Uint8Array) => string[] {
  const decoder = new TextDecoder();
  let rest = "";
  return (chunk) => {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split("\n");
    rest = lines.pop() ?? "";
    return lines;
  };
}

/** Half a line at the end is dropped, since its writer was cut off. */
export async function* readLines(chunks: AsyncIterable<Uint8Array> | null): AsyncGenerator<string> {
  const split = lineSplitter();
  for await (const chunk of chunks ?? []) yield* split(chunk);
}
