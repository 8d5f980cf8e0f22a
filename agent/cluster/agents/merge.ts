/** Merges streams by time, and keeps each one's own order. It holds one item of each. The earlier stream wins a tie. */
export async function* mergeByTime<T extends { time: number }>(streams: AsyncIterator<T>[]): AsyncGenerator<T> {
  const heads = await Promise.all(streams.map(async (stream) => ({ stream, next: await stream.next() })));
  for (;;) {
    let first: (typeof heads)[number] | undefined;
    for (const head of heads) {
      if (!head.next.done && (!first || head.next.value.time < first.next.value.time)) first = head;
    }
    if (!first) return;
    yield first.next.value;
    first.next = await first.stream.next();
  }
}
