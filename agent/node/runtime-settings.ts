/**
 * Bun's settings for the agent's small heap and many short wake-ups. They would slow the recorder and the commands, so
 * they are not the image's. Bun reads them only at its start, so the agent takes them as it executes itself again.
 */
const SETTINGS: Record<string, string> = {
  // Collect after each 5 MiB of garbage, which is a quarter of this size. The size is no limit.
  BUN_JSC_forceRAMSize: String(20 * 2 ** 20),
  BUN_JSC_criticalGCMemoryThreshold: "0",
  BUN_JSC_largeHeapGrowthFactor: "1.5",
  // Each collection is then a full one, so the timer only serves an agent that makes little garbage.
  BUN_GC_TIMER_INTERVAL: "120000",
  // The compiler's own code takes 3 MiB, and code that runs so seldom gains nothing from it.
  BUN_JSC_useBaselineJIT: "0",
  // Waking other threads to collect, or to prepare and return pages, costs more than the work.
  BUN_JSC_numberOfGCMarkers: "1",
  BUN_JSC_useConcurrentGC: "0",
  BUN_JSC_useWarmUpMarkedBlocks: "0",
  MIMALLOC_PURGE_HOLES_MIN_INTERVAL: "5000",
};

/** Those that the environment does not give. Run from source, the agent has a larger heap, which they do not suit. */
export function lackingSettings(): Record<string, string> {
  if (!Bun.isStandaloneExecutable) return {};
  return Object.fromEntries(Object.entries(SETTINGS).filter(([name]) => !(name in process.env)));
}
