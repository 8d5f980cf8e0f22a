/** What a pod requests, or is limited to. Its init containers run one by one before the others, which add up. */
export function podTotal(containers: { amount: number; isInit: boolean }[]): number {
  const sum = containers.reduce((total, { amount, isInit }) => total + (isInit ? 0 : amount), 0);
  return Math.max(sum, ...containers.map(({ amount }) => amount));
}
