/** Every sleep is over at once, and moves the time on. */
export function instantClock(onSleep = (_ms) => {}) {
  let now = 0;
  const after = (ms, callback) => {
    now += ms;
    onSleep(ms);
    queueMicrotask(callback);
    return () => {};
  };
  return { now: () => now, wall: () => now, after };
}
