import type { V1Container, V1ContainerStateWaiting, V1Pod } from "@kubernetes/client-node";
import type { ContainerSnapshot } from "../../../proto/snapshot.ts";
import { cleanImage } from "../../base/text.ts";
import { pullObstacle } from "./obstacles.ts";

const PULL_FAILURES =
  /^(ErrImagePull|ImagePullBackOff|InvalidImageName|ErrImageNeverPull|RegistryUnavailable|ImageInspectError|SignatureValidationFailed)$/;

type FailedPull = Pick<ContainerSnapshot, "image" | "imageVolume" | "obstacle" | "obstacleCode">;

/** The kubelet reports a failed image volume on each container that mounts it, and only the message tells which image it was. */
export function failedPull(
  pod: V1Pod,
  container: V1Container,
  waiting: V1ContainerStateWaiting | undefined,
): FailedPull {
  if (!waiting || !PULL_FAILURES.test(waiting.reason ?? "")) return {};
  const volume = pod.spec?.volumes?.find(
    ({ name, image }) =>
      image?.reference &&
      image.reference !== container.image &&
      container.volumeMounts?.some((mount) => mount.name === name) &&
      names(waiting.message ?? "", image.reference),
  );
  return {
    image: cleanImage(volume?.image?.reference ?? container.image ?? ""),
    imageVolume: volume?.name,
    obstacle: undefined,
    obstacleCode: undefined,
    ...pullObstacle(waiting.message),
  };
}

/** The runtime may add a registry before the reference, and the default tag after it. */
function names(message: string, reference: string): boolean {
  const words = message.split(/[\s"\\]+/).map((word) => word.replace(/(:latest)?[:,]?$/, ""));
  const wanted = reference.replace(/:latest$/, "");
  return words.some((word) => word === wanted || word.endsWith(`/${wanted}`));
}
