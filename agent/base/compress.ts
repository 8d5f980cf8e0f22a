/** Base64 of zstd. It does without `node:zlib`, which would stay in the agent's memory. */
export function compressText(text: string): string {
  return Bun.zstdCompressSync(text).toString("base64");
}
