import { brotliDecompressSync, gunzipSync, zstdDecompressSync } from "node:zlib";

type Decompressor = (bytes: Buffer, limit: { maxOutputLength: number }) => Buffer;

/** By the first two bytes. Brotli has no such mark. */
const DECOMPRESSORS: Record<string, Decompressor> = { "1f8b": gunzipSync, "28b5": zstdDecompressSync };

/** Reads base64 of gzip, zstd or Brotli. Throws if it is none of these, or holds more than `maxBytes`. */
export function decompressText(base64: string, maxBytes: number): string {
  const bytes = Buffer.from(base64, "base64");
  const decompress = DECOMPRESSORS[bytes.toString("hex", 0, 2)] ?? brotliDecompressSync;
  return decompress(bytes, { maxOutputLength: maxBytes }).toString();
}
