import { expect } from "bun:test";
import {
  type Agent,
  type AgentOptions,
  ApiProxy,
  clusterTest,
  container,
  eventuallyPasses,
  executorResultOf,
  exhaustMemory,
  type Json,
  memoryLimit,
  ownerOf,
  type Scene,
  slowInit,
  untilReleased,
} from "../../harness/index.ts";
import { outgrows, RAISE, sized, UP_TO_128 } from "../raise/steps.ts";

export interface Stage {
  t: Scene;
  agent: Agent;
  proxy: ApiProxy;
  /** Whether this is the soak's long form. */
  long: boolean;
  /** Kills an init container's child, writes progress, and lets a step end with a last value. */
  provoke(): Promise<void>;
}

export interface Fault {
  name: string;
  /** Goes through `proxy`. */
  proxied?: boolean;
  agent?: AgentOptions;
  /** Runs before the agent starts. */
  before?(t: Scene, agent: Agent): Promise<void>;
  /** Causes the fault, calls `provoke` while it lasts, and mends it. */
  run(stage: Stage): Promise<void>;
}

const PATIENCE = { timeoutMs: 200_000 };

const isUntouched = ({ metadata, spec }: Json) => !metadata.deletionTimestamp && !spec.activeDeadlineSeconds;

/** Whatever the fault, the agent afterwards has told all, has ended the dead pod, and has spared the healthy ones. */
export function ordeal(fault: Fault, long = false): void {
  const body = async (t: Scene) => {
    const proxy = fault.proxied ? await ApiProxy.start(t) : new ApiProxy();
    const config = {
      ...fault.agent?.config,
      rules: { ...fault.agent?.config?.rules, ...(long && RAISE.config.rules) },
    };
    const agent = await t.prepareAgent({ ...fault.agent, config, server: proxy.url || undefined });
    await fault.before?.(t, agent);
    await agent.start();
    const gatedOom = container("prepare", `${untilReleased}; ${exhaustMemory}; sleep 2`, memoryLimit("32Mi"));
    const [doomed, slow, busy, brief] = await Promise.all([
      t.argoPod({ init: [gatedOom] }),
      t.labelledPod(slowInit()),
      t.labelledPod(),
      t.argoPod({ script: `echo 1/9 >$PROGRESS_FILE; ${untilReleased}; echo 8/9 >$PROGRESS_FILE` }),
    ]);
    await t.executorResult(brief).catch((error) => expect(fault.before && error.status).toBe(404));
    for (const pod of [doomed, slow]) await t.waitForContainer(pod, "prepare", "running", PATIENCE);
    for (const pod of [busy, brief]) await t.waitForContainer(pod, "main", "running", PATIENCE);
    // The soak also has a step that needs a raise while the fault lasts, and waits for it.
    const needsRaise = { script: `${untilReleased}; ${outgrows(40)}`, main: sized(), ...UP_TO_128 };
    const growing = long ? [await t.waitForPhase(await t.labelledPod(needsRaise), "Running", PATIENCE)] : [];

    const provoke = async () => {
      for (const pod of growing) await t.release(pod);
      await Promise.all([t.release(doomed), t.release(brief), t.writeProgress(busy, "1/3\n2/3")]);
    };
    await fault.run({ t, agent, proxy, long, provoke });
    await t.executorResult(brief).catch((error) => expect(error.status).toBe(409));

    await t.api.waitGone(doomed, PATIENCE);
    await eventuallyPasses(async () => {
      expect(await t.report(doomed)).toMatchObject({ via: "task-result", reason: "InitContainerOOMKilled" });
      for (const object of [doomed, ownerOf(doomed)]) {
        const found = (await t.events(object)).filter(({ message }) => message.includes("will never start"));
        expect(found).toHaveLength(1);
      }
      expect((await t.api.get(busy)).metadata.annotations["stepwarden/progress"]).toBe("2/3");
      expect((await t.api.get(executorResultOf(brief))).progress).toBe("8/9");
      expect((await agent.fetch("/readyz")).status).toBe(200);
    }, PATIENCE);

    await t.release(slow);
    await t.waitForPhase(slow, "Running", PATIENCE);
    await t.waitForPhase(brief, "Succeeded", PATIENCE);
    for (const pod of [slow, busy, brief]) expect(isUntouched(await t.api.get(pod))).toBe(true);
    for (const pod of growing) {
      await t.waitForPhase(pod, "Succeeded", { timeoutMs: 600_000 });
      expect(await t.usageOf(pod)).toMatchObject({ limits: { memoryBytes: 2 ** 26 }, raisedToBytes: 2 ** 27 });
    }
    const evictions = agent.calls().filter(({ resource }) => resource === "pods/eviction");
    expect([...new Set(evictions.map(({ name }) => name))]).toEqual([doomed.metadata.name]);
  };
  clusterTest(`the agent recovers from ${fault.name}`, body, { timeoutMs: long ? 1_200_000 : 600_000 });
}
