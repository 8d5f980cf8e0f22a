interface Row<T> {
  value: T;
  keys: string[];
}

/** Values by id, each of which can also be found under several keys. */
export class Table<T> {
  private readonly rows = new Map<string, Row<T>>();
  /** Most keys have one row, and a set for each would take more memory than the rows do. */
  private readonly byKey = new Map<string, Row<T> | Set<Row<T>>>();

  /** Replaces the value that has this id. */
  set(id: string, keys: string[], value: T): void {
    this.unlink(id);
    const row = { value, keys };
    this.rows.set(id, row);
    for (const key of keys) {
      const known = this.byKey.get(key);
      if (known instanceof Set) known.add(row);
      else this.byKey.set(key, known ? new Set([known, row]) : row);
    }
  }

  delete(id: string): void {
    this.unlink(id);
    this.rows.delete(id);
  }

  find(id: string): T | undefined {
    return this.rows.get(id)?.value;
  }

  get size(): number {
    return this.rows.size;
  }

  get(key: string): T[] {
    const known = this.byKey.get(key);
    return known instanceof Set ? Array.from(known, ({ value }) => value) : known ? [known.value] : [];
  }

  all(): T[] {
    return Array.from(this.rows.values(), ({ value }) => value);
  }

  private unlink(id: string): void {
    const row = this.rows.get(id);
    for (const key of row?.keys ?? []) {
      const known = this.byKey.get(key);
      if (known instanceof Set) known.delete(row as Row<T>);
      if (known instanceof Set ? known.size === 0 : known === row) this.byKey.delete(key);
    }
  }
}
