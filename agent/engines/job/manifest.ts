import {
  type DeclaredStep,
  type Field,
  findPodTemplate,
  type ManifestKind,
  readMetadata,
} from "../../model/manifest.ts";
import { findOrigin, type Origin } from "../../model/step-key.ts";

export const jobManifests: ManifestKind[] = [
  {
    group: "batch",
    name: "Job",
    listSteps: (job, namespace) => [
      declareStep(job, namespace, findOrigin({ metadata: readMetadata(job.at("metadata")) })),
    ],
  },
  {
    group: "batch",
    name: "CronJob",
    listSteps(cron, namespace) {
      const job = cron.at("spec", "jobTemplate");
      const schedule = findOrigin({ metadata: readMetadata(cron.at("metadata")) });
      return [declareStep(job, namespace, findOrigin({ metadata: readMetadata(job.at("metadata")), schedule }))];
    },
  },
];

function declareStep(job: Field, namespace: string, origin: Origin): DeclaredStep {
  const pod = job.at("spec", "template");
  const template = findPodTemplate(pod.at("metadata")) ?? origin.template;
  const containers = ["initContainers", "containers"]
    .flatMap((list) => pod.at("spec", list).items)
    .map((container) => ({ name: container.at("name").text ?? "", resources: container.at("resources") }));
  return { key: { namespace, template, step: template }, definition: pod, containers, isOptional: true };
}
