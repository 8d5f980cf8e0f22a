export interface Cell {
  limitMiB: number;
  mibPerSecond: number;
  saved: number;
  runs: number;
}

const [WIDTH, HEIGHT, LEFT, TOP] = [96, 40, 90, 64];

/** The share of steps saved, as a grid of growth rate by limit. */
export function pictureOf(cells: Cell[]): string {
  const rates = [...new Set(cells.map(({ mibPerSecond }) => mibPerSecond))];
  const limits = [...new Set(cells.map(({ limitMiB }) => limitMiB))];
  const text = (x: number, y: number, words: string, fill = "#222") =>
    `<text x="${x}" y="${y}" fill="${fill}">${words}</text>`;
  const middle = (column: number) => LEFT + (column + 0.5) * WIDTH;
  const boxes = cells.flatMap(({ limitMiB, mibPerSecond, saved, runs }) => {
    const [column, top] = [rates.indexOf(mibPerSecond), TOP + limits.indexOf(limitMiB) * HEIGHT];
    const fill = `hsl(210, 65%, ${Math.round(96 - (62 * saved) / runs)}%)`;
    return [
      `<rect x="${LEFT + column * WIDTH + 1}" y="${top + 1}" width="${WIDTH - 2}" height="${HEIGHT - 2}" fill="${fill}"/>`,
      text(middle(column), top + 25, `${saved} of ${runs}`, saved / runs > 0.6 ? "#fff" : "#222"),
    ];
  });
  const [width, height] = [LEFT + rates.length * WIDTH + 12, TOP + limits.length * HEIGHT + 12];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="14" text-anchor="middle">`,
    "<title>Steps saved, by growth rate and memory limit</title>",
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    text(width / 2, 24, "Steps saved on the way to twice their limit, by growth rate"),
    ...rates.map((rate, column) => text(middle(column), TOP - 10, rate < Infinity ? `${rate} MiB/s` : "full speed")),
    ...limits.map((limit, row) => text(LEFT / 2, TOP + row * HEIGHT + 25, `${limit}Mi`)),
    ...boxes,
    "</svg>\n",
  ].join("\n");
}
