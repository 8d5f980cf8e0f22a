import { ref } from "../../harness/api.ts";
import { extractScript, nightlyCase, trainScript } from "../nightly.ts";
import { step } from "./task-runs.ts";

const apiVersion = "tekton.dev/v1";
const params = ["batch", "rows", "password"].map((name) => ({ name, type: "string" }));
const passed = params.map(({ name }) => ({ name, value: `$(params.${name})` }));

export const nightly = nightlyCase({
  apiVersion,
  kind: "PipelineRun",
  viewable: { apiGroups: ["tekton.dev"], resources: ["pipelineruns", "taskruns", "customruns"] },
  define({ api }, image) {
    const task = (name: string, work: object, more: object) => ({
      name,
      params: passed,
      taskSpec: { params, steps: [work] },
      ...more,
    });
    const env = [{ name: "PASSWORD", value: "$(params.password)" }];
    const train = {
      ...step("work", trainScript("$(params.rows)", "$(context.taskRun.name)")),
      image,
      imagePullPolicy: "Always",
      env,
    };
    const tasks = [
      task("extract", step("work", extractScript("$(params.batch)", "$(context.task.retry-count)")), { retries: 1 }),
      task("train", train, { runAfter: ["extract"] }),
    ];
    return api.create({ apiVersion, ...ref("Pipeline", "nightly"), spec: { params, tasks } });
  },
  start: ({ api }, name, params) =>
    api.create({ apiVersion, ...ref("PipelineRun", name), spec: { pipelineRef: { name: "nightly" }, params } }),
});
