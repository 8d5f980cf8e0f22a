import { join } from "node:path";

/** A piece of what the demo printed, with its colours. */
export interface Block {
  /** The command whose output this is, or `board` for the last state of the progress bars. */
  name?: string;
  text: string;
}

/** The demo always lays out its text for this many columns, so that a recording fits any terminal. */
export const COLUMNS = 80;

export const TRANSCRIPT = join(import.meta.dir, "recording.json");
/** The agent's `stepwarden bundle`, from the same run as the transcript. */
export const BUNDLE = join(import.meta.dir, "recording.tar.gz");

export const readTranscript = (): Promise<Block[]> => Bun.file(TRANSCRIPT).json();
