/** Values by id, each of which can also be found under several keys. */
export class Table<T> {
  private readonly rows = new Map<string, { value: T; keys: string[] }>();
  private readonly byKey = new Map<string, Map<string, T>>();

  /** Replaces the value that has this id. */
  set(id: string, keys: string[], value: T): void {
    this.unlink(id);
    this.rows.set(id, { value, keys });
    for (const key of keys) this.byKey.set(key, (this.byKey.get(key) ?? new Map()).set(id, value));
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
    return [...(this.byKey.get(key)?.values() ?? [])];
  }

  all(): T[] {
    return Array.from(this.rows.values(), ({ value }) => value);
  }

  private unlink(id: string): void {
    for (const key of this.rows.get(id)?.keys ?? []) {
      const values = this.byKey.get(key);
      if (values?.delete(id) && values.size === 0) this.byKey.delete(key);
    }
  }
}
