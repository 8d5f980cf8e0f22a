// `bun test/demo/picture.ts` draws the README's picture from the demo's recording.
import { resolve } from "node:path";
import { type Block, COLUMNS, readTranscript } from "./recording.ts";

export const PICTURE = resolve(import.meta.dir, "../../docs/demo.svg");

/** The blocks of the transcript that are shown, each of them whole. */
const SHOWN = ["stepwarden stuck -n ci", "board", "stepwarden explain index -n ci", "stepwarden usage train -n ci"];

const [CELL_WIDTH, LINE_HEIGHT, MARGIN] = [8, 17, 16];
/** By the code of the escape sequence that starts it. The codes that end a style are not listed. */
const STYLES: Record<string, { fill: string; weight?: string }> = {
  1: { fill: "#ffffff", weight: "bold" },
  2: { fill: "#8b949e" },
  31: { fill: "#ff7b72" },
  32: { fill: "#56d364" },
  33: { fill: "#e3b341" },
  36: { fill: "#56d4dd" },
};
// biome-ignore lint/suspicious/noControlCharactersInRegex: it reads a terminal's escape sequences
const TOKEN = /\x1b\[(?<code>\d+)m|(?<bar>█+|░+)|(?<words>[^\x1b█░ ]+(?: [^\x1b█░ ]+)*)| +/g;

/** Each run of words is placed by its column, and bars are rectangles, so that the layout holds in any font. */
function shapesOf(line: string, row: number): string[] {
  const shapes: string[] = [];
  const top = MARGIN + row * LINE_HEIGHT;
  let x = MARGIN;
  let style: (typeof STYLES)[string] | undefined;
  for (const match of line.matchAll(TOKEN)) {
    const { code, bar, words } = match.groups ?? {};
    if (code) style = STYLES[code];
    const width = Bun.stringWidth(match[0]) * CELL_WIDTH;
    const paint = `${style ? ` fill="${style.fill}"` : ""}${style?.weight ? ` font-weight="${style.weight}"` : ""}`;
    const shade = bar?.startsWith("░") ? ' opacity="0.25"' : "";
    if (bar) shapes.push(`<rect x="${x}" y="${top + 3}" width="${width}" height="11"${paint}${shade}/>`);
    if (words)
      shapes.push(`<text x="${x}" y="${top + 13}" textLength="${width}"${paint}>${Bun.escapeHTML(words)}</text>`);
    x += width;
  }
  return shapes;
}

export function pictureOf(transcript: Block[]): string {
  const blocks = SHOWN.map((wanted) => {
    const block = transcript.find(({ name }) => name === wanted);
    if (!block) throw new Error(`the recording lacks "${wanted}"`);
    return block.text;
  });
  const lines = blocks.join("\n").trim().split("\n");
  const [width, height] = [COLUMNS * CELL_WIDTH + 2 * MARGIN, lines.length * LINE_HEIGHT + 2 * MARGIN];
  const font = `font-family="'DejaVu Sans Mono', Menlo, Consolas, monospace" font-size="13.3"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" ${font} fill="#d1d7e0">`,
    "<title>Excerpts from a recording of npm run demo</title>",
    `<rect width="${width}" height="${height}" rx="8" fill="#151b23"/>`,
    ...lines.flatMap(shapesOf),
    "</svg>\n",
  ].join("\n");
}

export async function drawPicture(): Promise<void> {
  await Bun.write(PICTURE, pictureOf(await readTranscript()));
}

if (import.meta.main) await drawPicture();
