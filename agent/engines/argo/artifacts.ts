import { cleanError } from "../../base/text.ts";
import type { Finding } from "../../model/finding.ts";
import {
  bucketMissing,
  inputMissing,
  inputNotSupplied,
  noRepository,
  noRoomForArtifact,
  outputIsFolder,
  outputMissing,
  outputUnreadable,
  storeRefuses,
  storeUnreachable,
  storeUntrusted,
  transferFailed,
} from "./causes/executor.ts";
import type { Artifact, Location, Template } from "./workflow.ts";

/** What the Workflow says of a step's files. It is empty where only the pod is known. */
export interface Declared {
  /** With their parameters filled in. */
  inputs?: Artifact[];
  template?: Template;
  repository?: Location;
}

/** In the words of S3, GCS, Azure, git and web servers. */
const STORE_FAULTS: [RegExp, (what: string) => Finding][] = [
  [/no space left on device|disk quota exceeded/, noRoomForArtifact],
  [/bucket (does not|doesn't) exist(?!<)|ContainerNotFound/, bucketMissing],
  [/x509:|tls:|HTTP response to HTTPS/, storeUntrusted],
  [
    /Access ?Denied|Access Key Id|signature we calculated|(?<!\S)40[13]\b|[Aa]uthentication(Failed| required)|[Aa]uthorization(Failure|Permission| failed)|unable to authenticate|NoCredentialProviders|token has expired|invalid_grant/,
    storeRefuses,
  ],
  [
    /dial tcp|no such host|i\/o timeout|connection reset|handshake timeout|unexpected EOF|\b50[0234] [A-Z]|reduce your request rate/,
    storeUnreachable,
  ],
];
const NO_REPOSITORY =
  /configure artifact storage|artifact storage is not configured|artifact location not set|cannot get key for artifact location/;
const ABSENT =
  /key does not exist|^404 |no results for key|object doesn't exist|BlobNotFound|(repository|reference) not found|couldn't find remote ref/;
const UPLOAD =
  /failed to (put (file|directory)|create (bucket|new S3 client))|^upload |unable to upload|^saving file |GCS (client|storage)|Azure/;
/** The executor reads an output from its own copy, or from the volume that it is on. */
const OUTPUT =
  /(?:\/var\/run\/argo\/outputs\/(?:(parameters)|artifacts)|\/mainctrfs)(\/[^:]*?)(?:\.tgz)?: (no such file|permission denied|is a directory)|^(\/.*?) no such file or directory/;

/** Reads the executor's failure to load an input or to save an output. */
export function readArtifactError(said: string, declared: Declared): Finding | undefined {
  if (NO_REPOSITORY.test(said)) return noRepository();
  const unsupplied = /required artifact '(.*?)' not supplied/.exec(said)?.[1];
  if (unsupplied) return inputNotSupplied(unsupplied);
  const [, input, why = ""] = /artifact (\S+) failed to load: (.*)/s.exec(said) ?? [];
  if (input) {
    const place = describePlace(
      declared.inputs?.find(({ name }) => name === input),
      declared.repository,
    );
    if (ABSENT.test(why)) return inputMissing(input, place);
    return storeFault(why, `load the input artifact "${input}"${place ? ` from ${place}` : ""}`);
  }
  return (
    readMissingOutput(said, declared.template) ??
    (UPLOAD.test(said) ? storeFault(said, describeUpload(declared)) : undefined)
  );
}

function storeFault(why: string, what: string): Finding {
  return (STORE_FAULTS.find(([pattern]) => pattern.test(why))?.[1] ?? transferFailed)(what);
}

function readMissingOutput(said: string, template: Template | undefined): Finding | undefined {
  const [whole, isCopiedParameter, copied, fault, mounted] = OUTPUT.exec(said) ?? [];
  const path = copied ?? mounted;
  if (!path) return undefined;
  if (fault === "permission denied") return outputUnreadable(path);
  if (fault === "is a directory") return outputIsFolder(path);
  const { artifacts = [], parameters = [] } = template?.outputs ?? {};
  const isAt = (declared: string = ""): boolean => declared.replace(/\/$/, "") === path;
  // Of the outputs on a volume, only parameters are named by the executor's own mount.
  const isParameter =
    isCopiedParameter || (whole?.startsWith("/mainctrfs") && !artifacts.some(({ path }) => isAt(path)));
  return isParameter
    ? outputMissing("parameter", path, parameters.find(({ valueFrom }) => isAt(valueFrom?.path))?.name)
    : outputMissing("artifact", path, artifacts.find(({ path }) => isAt(path))?.name);
}

/** The executor does not say which upload failed, and it may be that of the step's log. */
function describeUpload({ template, repository }: Declared): string {
  const [only, ...others] = template?.outputs?.artifacts ?? [];
  if (!only || others.length > 0 || repository?.archiveLogs) return "save the step's output artifacts or its log";
  const place = describePlace(only, repository);
  return `save the output artifact "${only.name}"${place ? ` to ${place}` : ""}`;
}

function describePlace(artifact: Location = {}, repository: Location = {}): string | undefined {
  const [own, shared] = [artifact, repository].map(({ s3, gcs, oss, azure }) => s3 ?? gcs ?? oss ?? azure);
  const [key, bucket] = [own?.key ?? own?.blob, own?.bucket ?? own?.container ?? shared?.bucket ?? shared?.container];
  const { http, artifactory, git } = artifact;
  // A URL's query can be a credential.
  const url = (http?.url ?? artifactory?.url ?? git?.repo)?.replace(/\?.*/s, "");
  const parts = [
    key && `key "${key}"`,
    !url && bucket && `bucket "${bucket}"`,
    git?.revision && `revision "${git.revision}"`,
    url,
  ];
  return cleanError(parts.filter(Boolean).join(" of ")) || undefined;
}
