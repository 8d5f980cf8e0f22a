import { expect } from "bun:test";
import { type Json, ref } from "../../../harness/api.ts";
import { capture } from "../../../harness/capture.ts";
import { Explainer } from "../../../harness/explainer.ts";
import { messageOf } from "../../../harness/process.ts";
import type { Case, Side } from "../../case.ts";
import { isAtLeast } from "../../dist.ts";
import { hasInitlessLayout } from "../install.ts";
import { isFinished, phaseOf, submit, submitToSecond } from "../workflows.ts";
import { definitionSamples } from "./definition.ts";
import { executorSamples } from "./executor.ts";
import { interruptionSamples } from "./interruptions.ts";
import { referenceSamples } from "./references.ts";
import type { Sample } from "./sample.ts";
import { prepareSamples, startStore } from "./setup.ts";

export const SAMPLES = {
  executor: executorSamples,
  definition: definitionSamples,
  references: referenceSamples,
  interruptions: interruptionSamples,
};

/** Those whose fault falls in what the init-less layout does differently. */
const INITLESS = ["input-missing", "output-not-written", "no-rights", "no-interpreter", "fails-before-output"];

function adapt({ release }: Side, spec: Json, store: string) {
  const text = JSON.stringify(spec).replaceAll("STORE", store);
  const single = text.replace(/"(mutex)es":\[(.*?)\]|"(semaphore)s":\[(.*?)\]/g, '"$1$3":$2$4');
  return JSON.parse(isAtLeast(release, "3.6.0") ? text : single);
}

/** With `STEPWARDEN_CAPTURE` set to a folder's name, it saves each run there, under test/fixtures/runs. */
async function save({ cluster, api, namespace }: Side, name: string, prefix: string) {
  if (!process.env.STEPWARDEN_CAPTURE) return;
  const all = [...(await api.list("Workflow")), ...(await api.list("Job"))];
  const own = all.filter(
    ({ metadata }) => [name, `${name}-1`].includes(metadata.name) || metadata.generateName === `${name}-`,
  );
  const roots = own.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
  await capture(cluster, namespace, `${process.env.STEPWARDEN_CAPTURE}/${prefix}${name}`, roots);
}

async function check(side: Side, samples: Record<string, Sample>, isInitless = false) {
  const { api } = side;
  const send = isInitless ? submitToSecond : submit;
  await prepareSamples(side);
  await using store = await startStore(side);
  const explain = new Explainer(side.cluster.node, side.namespace);
  const ended = (name: string) => api.waitFor(ref("Workflow", name), isFinished);
  const endsWith = async (name: string, says: object) => {
    await ended(name);
    expect(JSON.parse((await explain.run("explain", `wf/${name}`, "--json")).stdout)).toMatchObject(says);
  };
  for (const [name, { spec, cured, command }] of Object.entries(samples)) {
    const workflow = await send(side, name, adapt(side, spec, store.address));
    if (cured) await send(side, `cured-${name}`, adapt(side, cured, store.address));
    // The first takes the lock that others wait for.
    await api.waitFor(workflow, ({ status }) => status?.phase);
    if (command) await api.patch(workflow, { spec: command });
  }
  const errors: string[] = [];
  for (const [name, { on, cured, curedFrom = "0.0.0", cure, ...sample }] of Object.entries(samples)) {
    const says = on?.[/\d+\.\d+/.exec(side.release.version)[0]] ?? sample.says;
    try {
      const isFinal = ["failed", "succeeded"].includes((says as Json).verdict);
      await (isFinal ? endsWith(name, says) : explain.says(`wf/${name}`, says)).finally(() =>
        save(side, name, isInitless ? "initless-" : ""),
      );
      if (cured && isAtLeast(side.release, curedFrom)) expect(phaseOf(await ended(`cured-${name}`))).toBe("Succeeded");
      if (cure) await api.patch(ref("Workflow", name), { spec: cure }).then(() => ended(name));
    } catch (error) {
      errors.push(`${name}: ${messageOf(error).slice(0, 500)}`);
    }
  }
  for (const error of errors) side.note(error);
  expect(errors.length).toBe(0);
}

export const causes: Case[] = [
  ...Object.entries(SAMPLES).map(
    ([name, samples]): Case => ({ name: `causes-${name}`, wave: "samples", run: (side) => check(side, samples) }),
  ),
  {
    name: "causes-initless",
    wave: "samples",
    skip: (release) => (hasInitlessLayout(release) ? undefined : "it has no init-less layout"),
    run: (side) =>
      check(side, Object.fromEntries(INITLESS.map((name) => [name, executorSamples[name] as Sample])), true),
  },
];
