import type { V1Container, V1PodSpec, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { isWithin, type Mount, type Setup, SHM } from "../model/setup.ts";
import { findWorkingDir, normalize } from "../model/snapshot/folders.ts";

const USES_SHM = /\/dev\/shm|shared_memory|shm_open|DataLoader/;
/** Only a known option with a number is kept, so no secret can be. */
export const HEAP_OPTION =
  /(?<![\w-])(?:-Xmx|-XX:Max(?:HeapSize|RAMPercentage|MetaspaceSize|DirectMemorySize)=|--max[-_]old[-_]space[-_]size=)\d{1,12}(?:\.\d{1,3})?[kmgKMG]?\b/g;
const OPTIONS_VARIABLE = /^\w{0,60}(?:OPTS|OPTIONS|JVM_ARGS|JAVA_ARGS)$/;
/** The JVM reads this one after its command line, and the others before. */
const OVERRIDING_VARIABLE = "_JAVA_OPTIONS";

export function readSetup(spec: V1PodSpec, name: string): Setup | undefined {
  const container = [...(spec.initContainers ?? []), ...spec.containers].find((each) => each.name === name);
  if (!container) return undefined;
  const { command = [], args = [], env = [], volumeMounts = [], workingDir, securityContext } = container;
  const words = [...command, ...args, ...env.flatMap(({ value }) => value ?? [])];
  // An engine may keep a copy of the whole template in a variable, which would mention every mount.
  const isNamed = (path: string): boolean => words.some((word) => !word.startsWith('{"') && word.includes(path));
  const mounts = volumeMounts.map((mount) => readMount(spec, container, mount, isNamed));
  return {
    mounts,
    workingDir: workingDir && normalize(workingDir),
    user: findUser(spec, container),
    hasFsGroup: spec.securityContext?.fsGroup !== undefined,
    isRootReadOnly: !!securityContext?.readOnlyRootFilesystem,
    hasDefaultShm: !spec.hostIPC && !mounts.some(({ path }) => isWithin(SHM, path)),
    namesShm: words.some((word) => USES_SHM.test(word)),
    heapOptions: findHeapOptions(container),
  };
}

function findUser({ securityContext: pod }: V1PodSpec, { securityContext: own }: V1Container): Setup["user"] {
  return own?.runAsUser ?? pod?.runAsUser ?? ((own?.runAsNonRoot ?? pod?.runAsNonRoot) ? "non-root" : undefined);
}

function readMount(
  spec: V1PodSpec,
  container: V1Container,
  mount: V1VolumeMount,
  isNamed: (path: string) => boolean,
): Mount {
  const volume = spec.volumes?.find(({ name }) => name === mount.name);
  const [path, kind] = [normalize(mount.mountPath), classifyVolume(volume)];
  const writes = ({ volumeMounts = [] }: V1Container): boolean =>
    volumeMounts.some(({ name, readOnly }) => name === mount.name && !readOnly);
  const isSameUser = (other: V1Container): boolean => findUser(spec, other) === findUser(spec, container);
  const { initContainers = [], containers } = spec;
  const position = initContainers.indexOf(container);
  const earlier = position < 0 ? initContainers : initContainers.slice(0, position);
  const created = position < 0 ? [...initContainers, ...containers] : [...earlier, container];
  // An init container of the same user may have made the folder first.
  const makers = earlier.some((each) => writes(each) && isSameUser(each)) ? [] : created;
  return {
    ...{ volume: mount.name, path, kind, isNamed: isNamed(path) },
    sizeLimit: volume?.emptyDir?.sizeLimit,
    isReadOnly: kind === "config" || !!mount.readOnly || !!volume?.persistentVolumeClaim?.readOnly,
    workingDirs: makers.flatMap((each) => findWorkingDir(each, mount)),
    otherWriter: created.findLast((each) => writes(each) && !isSameUser(each))?.name,
  };
}

function classifyVolume(volume: V1Volume | undefined): Mount["kind"] {
  if (volume?.emptyDir) return volume.emptyDir.medium === "Memory" ? "memory" : "disk";
  if (volume?.persistentVolumeClaim || volume?.ephemeral) return "claim";
  return volume?.secret || volume?.configMap || volume?.projected || volume?.downwardAPI ? "config" : "other";
}

function findHeapOptions({ command = [], args = [], env = [] }: V1Container): Setup["heapOptions"] {
  const variables = env.filter(({ name }) => OPTIONS_VARIABLE.test(name));
  const places: { name?: string; value?: string }[] = [
    ...variables.filter(({ name }) => name !== OVERRIDING_VARIABLE),
    { value: [...command, ...args].join(" ") },
    ...variables.filter(({ name }) => name === OVERRIDING_VARIABLE),
  ];
  return places.flatMap(({ name, value }) =>
    (value?.match(HEAP_OPTION) ?? []).map((option) => ({ option, variable: name })),
  );
}
