// These two entry points leave out the native add-on, which a compiled binary cannot carry.

import { Packr } from "msgpackr/pack";
import { Unpackr } from "msgpackr/unpack";
import { JOURNAL_VERSION, type JournalRecord } from "../../../proto/journal.ts";
import { orUndefined } from "../../base/errors.ts";

/** 0xC1 occurs in no UTF-8 text, so no string in a record can pass for a frame. */
const MAGIC = Buffer.from([0xc1, 0x53, 0x57]);
const CHECKSUM_AT = 3;
const VERSION_AT = 7;
const LENGTH_AT = 8;
const HEADER_BYTES = 12;

// `skipValues` is missing from msgpackr's types. Without it, `undefined` is written as an extension of msgpackr's own.
const PLAIN_MSGPACK = { useRecords: false, variableMapSize: true, skipValues: [undefined] };
const packr = new Packr(PLAIN_MSGPACK);
const unpackr = new Unpackr({ useRecords: false, mapsAsObjects: true, int64AsType: "number" });

export interface Decoded {
  records: JournalRecord[];
  /** Where each record's frame begins. */
  offsets: number[];
  /** Bytes that belong to no whole frame. */
  damagedBytes: number;
  /** Whole frames of a later version of the format. */
  newer: number;
  /** Where the last whole frame ends. */
  end: number;
}

export function encodeFrame(record: JournalRecord): Buffer {
  const payload = packr.pack(record);
  const frame = Buffer.allocUnsafe(HEADER_BYTES + payload.length);
  frame.set(MAGIC);
  frame[VERSION_AT] = JOURNAL_VERSION;
  frame.writeUInt32BE(payload.length, LENGTH_AT);
  frame.set(payload, HEADER_BYTES);
  frame.writeUInt32BE(Bun.hash.crc32(frame.subarray(VERSION_AT)), CHECKSUM_AT);
  return frame;
}

/** Reads every whole frame, whatever lies between them. */
export function decodeFrames(bytes: Buffer): Decoded {
  const decoded: Decoded = { records: [], offsets: [], damagedBytes: bytes.length, newer: 0, end: 0 };
  for (let at = bytes.indexOf(MAGIC); at >= 0; ) {
    const frame = frameAt(bytes, at);
    const isNewer = frame !== undefined && frame.readUInt8(VERSION_AT) > JOURNAL_VERSION;
    const record = frame && !isNewer ? recordIn(frame) : undefined;
    if (record) {
      decoded.records.push(record);
      decoded.offsets.push(at);
    }
    if (frame && (record || isNewer)) {
      decoded.newer += Number(isNewer);
      decoded.damagedBytes -= frame.length;
      decoded.end = at + frame.length;
    }
    at = bytes.indexOf(MAGIC, at + (frame?.length ?? 1));
  }
  return decoded;
}

/** The record that `decodeFrames` found at this offset, if it is still there. */
export function recordAt(bytes: Buffer, at: number): JournalRecord | undefined {
  const frame = frameAt(bytes, at);
  return frame && recordIn(frame);
}

function frameAt(bytes: Buffer, at: number): Buffer | undefined {
  if (at + HEADER_BYTES > bytes.length) return undefined;
  const end = at + HEADER_BYTES + bytes.readUInt32BE(at + LENGTH_AT);
  if (end > bytes.length) return undefined;
  const frame = bytes.subarray(at, end);
  return Bun.hash.crc32(frame.subarray(VERSION_AT)) === frame.readUInt32BE(CHECKSUM_AT) ? frame : undefined;
}

function recordIn(frame: Buffer): JournalRecord | undefined {
  const record: JournalRecord | undefined = orUndefined(() => unpackr.unpack(frame.subarray(HEADER_BYTES)));
  if (typeof record?.kind !== "string") return undefined;
  return [record.run, record.seq, record.at, record.time].every(Number.isFinite) ? record : undefined;
}
