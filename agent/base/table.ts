/** Values by id, each of which can also be found under several keys. */
export class Table<T> {
  private readonly rows = new Map<string, { value: T; keys: string[] }>();
  private readonly byKey = new Map<string, Map<string, T>>();

  /** Replaces the value that has this id. */
  set(id: string, keys: string[], value: T): void {
    for (const key of this.rows.get(id)?.keys ?? []) this.byKey.get(key)?.delete(id);
    this.rows.set(id, { value, keys });
    for (const key of keys) this.byKey.set(key, (this.byKey.get(key) ?? new Map()).set(id, value));
  }

  get(key: string): T[] {
    return [...(this.byKey.get(key)?.values() ?? [])];
  }

  all(): T[] {
    return Array.from(this.rows.values(), ({ value }) => value);
  }
}
