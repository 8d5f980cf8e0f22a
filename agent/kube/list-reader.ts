const UP_TO_ITEMS = /^.*?"items"\s*:\s*\[/s;
const BEFORE_ITEM = /^[\s,]*(?=\{)/;
/** Left to itself, the collector lets tens of MiB of parsed items pile up. */
const BYTES_PER_COLLECTION = 4 * 2 ** 20;

export interface List<T> {
  metadata?: { resourceVersion?: string; continue?: string; remainingItemCount?: number };
  items: T[];
}

/**
 * For `Api.send`: reads a list one item at a time, and keeps only what `reduce` makes of each. It uses Bun's native
 * parser, since compiling a streaming parser that is written in JavaScript adds 10 to 15 MiB to the agent's peak.
 */
export function listReader<Item, T>(reduce: (item: Item) => T): (response: Response) => Promise<List<T>> {
  return async (response) => {
    const decoder = new TextDecoder();
    const items: T[] = [];
    let head = "";
    let rest = "";
    const takeWholeItems = (): void => {
      if (!head) {
        head = UP_TO_ITEMS.exec(rest)?.[0] ?? "";
        rest = rest.slice(head.length);
      }
      while (head && BEFORE_ITEM.test(rest)) {
        // The parser stops at the comma after an item, and gives nothing for one that has not all arrived.
        const { values, read } = Bun.JSONL.parseChunk(rest, rest.indexOf("{"));
        if (values.length === 0) return;
        for (const item of values) items.push(reduce(item as Item));
        rest = rest.slice(read);
      }
    };
    let leftOver = 0;
    let uncollected = 0;
    for await (const chunk of response.body ?? []) {
      rest += decoder.decode(chunk, { stream: true });
      // Each attempt parses an item from its start, so a large one is not tried again for every chunk.
      if (rest.length < 2 * leftOver) continue;
      uncollected += rest.length;
      takeWholeItems();
      leftOver = rest.length;
      if (uncollected < BYTES_PER_COLLECTION) continue;
      uncollected = 0;
      Bun.gc(true);
    }
    takeWholeItems();
    // This throws if the list was cut short, so that no missing pod is taken for deleted.
    return { ...JSON.parse(head + rest), items };
  };
}
