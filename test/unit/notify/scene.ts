import { meta, pod, waiting } from "../explain/objects.ts";
import { fakeClusters } from "../recorder/fake-cluster.ts";
import { job, step } from "../recorder/samples.ts";

export const HOOK = { webhook: { url: "https://hooks.test/t0ken" } };

/** Gives a function that makes a cluster with a recorder that has these routes. */
export function notifiedClusters() {
  const newCluster = fakeClusters();
  return async (config = {}, prepare = (_c) => {}) => {
    const c = newCluster();
    prepare(c);
    const start = (identity = "a", more = {}) => c.startRecorder({ notify: [HOOK], ...config, ...more }, identity);
    const recorder = await start();
    await c.pass(5);
    const told = (url = HOOK.webhook.url) =>
      c.posts.filter((post) => post.url === url).map(({ event, name, runs }) => `${event} ${name ?? runs}`);
    const metrics = async () => {
      const { listen } = c.lines.findLast(({ msg }) => msg === "started");
      return (await fetch(`http://${listen}/metrics`)).text();
    };
    return { c, recorder, start, told, metrics };
  };
}

/** A Job of the template that its name begins with. It ends now. */
export function ended(c, name, exitCode) {
  step(c, `${name}-pod`, `Job/${name}`, exitCode);
  return job(c, name, exitCode ? "Failed" : "Complete", 0, { generateName: `${name.split("-")[0]}-` });
}

export function unpullable(c, name) {
  const metadata = meta(`${name}-pod`, `Job/${name}`, { creationTimestamp: c.time() });
  c.put("pods", pod(metadata, "Pending", { main: waiting("ErrImagePull", "app:1: not found") }));
  return job(c, name, undefined, 0, { generateName: `${name.split("-")[0]}-` });
}
