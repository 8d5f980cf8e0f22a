import type { V1Container, V1Pod, V1ResourceFieldSelector } from "@kubernetes/client-node";
import { TIES, type Tie } from "../../../proto/snapshot.ts";

/** Options that size a heap, wherever they are written. */
const HEAP_OPTION = /-Xm[sx]\d|RAM(?:Percentage|Fraction)|max[-_]old[-_]space[-_]size/;
const HEAP_VARIABLE = /^(?:_?(?:JDK_)?JAVA_|JVM_|MAVEN_OPTS|GRADLE_OPTS|SPARK_|NODE_OPTIONS|GOMEMLIMIT|DOTNET_GC)/;
/** Runtimes that size their heap from the limit unless they are told otherwise. */
const HEAP_COMMAND = /(?:^|[\s/;&|(])(?:java|mvnw?|gradlew?|sbt|spark-submit|node|np[mx]|pnpm|yarn|dotnet)(?:\s|$)/;
const HEAP_IMAGE = /jdk|jre|java|temurin|corretto|maven|gradle|spark|flink|dotnet|(?:^|\/)node(?:js)?(?:[-:@/]|\d|$)/;

/** What depends on a container's requests and limits, besides the kernel. `isOwnVolume` tells the engine's volumes. */
export function findTies(pod: V1Pod, container: V1Container, isOwnVolume?: (name: string) => boolean): Tie[] {
  const fields = listResourceFields(pod)
    .filter(({ containerName }) => containerName === container.name)
    .map(({ resource }) => resource);
  if (hasHeap(container)) fields.push("heap");
  if (hasMemoryVolume(pod, isOwnVolume)) fields.push("memory-volume");
  return TIES.filter((tie) => fields.includes(tie));
}

function hasHeap({ image = "", env = [], command = [], args = [] }: V1Container): boolean {
  return (
    HEAP_IMAGE.test(image) ||
    env.some(({ name, value = "" }) => HEAP_VARIABLE.test(name) || HEAP_OPTION.test(value)) ||
    [...command, ...args].some((word) => HEAP_COMMAND.test(word) || HEAP_OPTION.test(word))
  );
}

/** A memory volume is no larger than the pod's limit, to which every container adds, whether it mounts it or not. */
function hasMemoryVolume({ spec }: V1Pod, isOwn?: (name: string) => boolean): boolean {
  return !!spec?.volumes?.some(({ name, emptyDir }) => emptyDir?.medium === "Memory" && !isOwn?.(name));
}

/** Every use of the downward API for a resource. One container may read another's. */
function listResourceFields({ spec }: V1Pod): V1ResourceFieldSelector[] {
  const inEnv = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].flatMap(({ name, env = [] }) =>
    env.flatMap(({ valueFrom }) => {
      const field = valueFrom?.resourceFieldRef;
      return field ? { ...field, containerName: field.containerName || name } : [];
    }),
  );
  const inFiles = (spec?.volumes ?? [])
    .flatMap((volume) => [volume, ...(volume.projected?.sources ?? [])])
    .flatMap(({ downwardAPI }) => downwardAPI?.items ?? [])
    .flatMap(({ resourceFieldRef }) => resourceFieldRef ?? []);
  return [...inEnv, ...inFiles];
}
