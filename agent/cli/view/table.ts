import type { Part } from "./terminal.ts";

export const GAP = "  ";

export interface Column {
  title?: string;
  /** By default, that of the widest cell. */
  width?: number;
  isRight?: boolean;
  /** What stands before the column, if not `GAP`. */
  gap?: string;
}

export type Row<Key extends string> = Partial<Record<Key, string | Part[]>>;

/** Lines up cells in columns. A column for which a row has no cell takes no room in that row. */
export class Table<Key extends string> {
  readonly header: string;
  readonly width: number;
  private readonly columns: (Column & { key: Key; width: number })[];

  constructor(columns: Record<Key, Column>, rows: Row<NoInfer<Key>>[]) {
    this.columns = (Object.entries(columns) as [Key, Column][]).map(([key, column], index) => {
      const widest = rows.reduce((most, row) => Math.max(most, measure(row[key])), measure(column.title));
      return { key, width: widest, gap: index > 0 ? GAP : "", ...column };
    });
    this.header = this.columns.flatMap((column) => pad(column.title ?? "", column)).join("");
    this.width = this.header.length;
  }

  row(cells: Row<Key>): Part[] {
    return this.columns.flatMap((column) => (cells[column.key] === undefined ? [] : pad(cells[column.key], column)));
  }
}

export function pad(cell: string | Part[] = "", { width = 0, isRight, gap = "" }: Column): Part[] {
  const room = " ".repeat(Math.max(0, width - measure(cell)));
  return isRight ? [gap, room, ...[cell].flat()] : [gap, ...[cell].flat(), room];
}

function measure(cell: string | Part[] = ""): number {
  return Bun.stringWidth([cell].flat().reduce<string>((all, part) => all + (Array.isArray(part) ? part[1] : part), ""));
}
