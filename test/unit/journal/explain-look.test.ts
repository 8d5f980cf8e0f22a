import { expect, test } from "bun:test";
import { Gatherer } from "../../../agent/cli/explain/gather.ts";
import { look } from "../../../agent/cli/explain/look.ts";
import { parseTarget } from "../../../agent/cli/explain/target.ts";
import { ok, refusal } from "../live/fake-sinks.ts";

/** `replies` are by verb and resource. Whatever they leave out does not exist. */
function ask(name, replies) {
  const send = async ({ verb, resource }) =>
    replies[`${verb} ${resource.plural}`] ?? (verb === "list" ? ok({ items: [] }) : refusal(404));
  return look(new Gatherer({ send, access: { server: "the server" } }, "ci"), parseTarget([name]));
}

test("one engine's broken webhook does not hide another's workflow, and is not taken for an absence", async () => {
  const broken = { "get taskruns": refusal(500) };
  expect(await ask("etl", { ...broken, "get workflows": ok({}) })).toMatchObject({ kind: "Workflow" });
  await expect(ask("etl", broken)).rejects.toMatchObject({ exitCode: 4 });
  await expect(ask("etl", { "get workflows": ok({}), "list pods": refusal(500) })).rejects.toMatchObject({
    exitCode: 4,
  });
  await expect(ask("etl", {})).rejects.toMatchObject({ exitCode: 3 });
});

test("a miss names what could not be read", async () => {
  await expect(ask("etl", { "get workflows": refusal(403) })).rejects.toThrow("(workflows could not be read)");
});

test("a PipelineRun leaves out an earlier one of its name, and the affinity assistant", async () => {
  const owned = (uid, kind, ownerUid) => ({
    metadata: { uid, name: uid, ownerReferences: [{ kind, name: "release", uid: ownerUid }] },
  });
  const answer = await ask("pr/release", {
    "get pipelineruns": ok({ metadata: { uid: "now" } }),
    "list taskruns": ok({ items: [owned("new", "PipelineRun", "now"), owned("old", "PipelineRun", "before")] }),
    "list pods": ok({
      items: [owned("a", "TaskRun", "new"), owned("b", "TaskRun", "old"), owned("c", "StatefulSet", "s")],
    }),
  });
  expect(answer).toMatchObject({ podStates: { Pending: 1 }, unscheduled: ["a"] });
});
