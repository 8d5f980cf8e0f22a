/** Errors in the forms that kubelets, runtimes and network plugins give them, with made-up names. */

const ID = "5f".repeat(32);
const sandbox = (text, code = "Unknown") => `Failed to create pod sandbox: rpc error: code = ${code} desc = ${text}`;
const network = (plugin, text) =>
  sandbox(`failed to setup network for sandbox "${ID}": plugin type="${plugin}" failed (add): ${text}`);
const runc = (text) =>
  sandbox(`failed to create containerd task: failed to create shim task: OCI runtime create failed: ${text}: unknown`);

export const SANDBOX = {
  awsAddresses: network("aws-cni", "add cmd: failed to assign an IP address to container"),
  hostLocalAddresses: network(
    "flannel",
    "failed to allocate for range 0: no IP addresses available in range set: 10.42.0.1-10.42.0.254",
  ),
  ciliumThrottled: network(
    "cilium-cni",
    "unable to create endpoint: [PUT /endpoint/{id}][429] putEndpointIdTooManyRequests",
  ),
  pluginTimeout: network("calico", "error getting ClusterInformation: dial tcp 10.96.0.1:443: i/o timeout"),
  timeout: sandbox("context deadline exceeded", "DeadlineExceeded"),
  reserved: sandbox(`failed to reserve sandbox name "pod-a_ci_a_0": name "pod-a_ci_a_0" is reserved for "${ID}"`),
  pauseImage: sandbox(
    'failed to get sandbox image "registry.example/eks/pause:3.5": failed to pull image: 401 Unauthorized',
  ),
  newRuncOom: runc("unable to start container process: container init was OOM-killed (memory limit too low?)"),
  oldRuncOom: runc('container init caused "read init-p: connection reset by peer"'),
  crunOom: sandbox("container create failed: OOM: the memory limit could be too low"),
  sysctl: runc("error during container init: write /proc/sys/net/ipv4/ip_local_port_range: invalid argument"),
  runtimeClass: sandbox('failed to get sandbox runtime: no runtime for "gvisor" is configured'),
  leakedCgroups:
    "unable to ensure pod container exists: mkdir /sys/fs/cgroup/memory/kubepods/poda: cannot allocate memory",
  fullJit: runc("unable to init seccomp: error loading seccomp filter into kernel: errno 524"),
  fullDisk: sandbox('failed to write hostname to "/var/lib/containerd/sandboxes/a/hostname": no space left on device'),
  noProfile: sandbox('cannot load seccomp profile "/var/lib/kubelet/seccomp/a.json": no such file or directory'),
  podsOwnName: sandbox('error creating pod sandbox with name "k8s_tune-sysctl_ci_a_0": invalid argument'),
  longName:
    "Failed to create pod sandbox: failed to construct FQDN from pod hostname and cluster domain, FQDN a.b is too long",
  novel: sandbox("the flux capacitor is cold"),
};

export const NETWORK_NOT_READY =
  "network is not ready: container runtime network not ready: NetworkReady=false " +
  "reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized";

export const VOLUME = {
  missingSecret: 'MountVolume.SetUp failed for volume "creds" : secrets "deploy-key" not found',
  missingDriver:
    'MountVolume.MountDevice failed for volume "data" : kubernetes.io/csi: attacher.MountDevice failed to create ' +
    "newCsiDriverClient: driver name efs.csi.example not found in the list of registered CSI drivers",
  multiAttach:
    'Multi-Attach error for volume "pvc-1" Volume is already exclusively attached to one node and can\'t be attached to another',
  slow: "Unable to attach or mount volumes: unmounted volumes=[data], unattached volumes=[data]: timed out waiting for the condition",
  withOptions:
    'MountVolume.SetUp failed for volume "share" : mount failed: -t cifs -o username=ci,pass=hunter2 //nas/x',
};

const pull = (text) => `rpc error: code = NotFound desc = failed to pull and unpack image "app:1": ${text}`;

/** Each says "not found", of an image that exists. */
export const PULL = {
  lostContent: pull(`failed to extract layer sha256:${ID}: content digest sha256:${ID}: not found`),
  lostSnapshot: pull(
    `failed to prepare extraction snapshot "a": parent snapshot sha256:${ID} does not exist: not found`,
  ),
  lostLease: pull('failed commit on ref "layer-a": commit failed: lease "b": not found'),
  lateBlob: pull(`failed to copy: could not fetch content descriptor sha256:${ID} from remote: not found`),
  noToken: "failed to authorize: failed to fetch anonymous token: unexpected status: 404 Not Found",
  onlyTheMirror:
    "(Mirrors also failed: [m.example/app:1: manifest unknown]): app:1: dial tcp 10.0.0.1:443: i/o timeout",
};

export const CONTAINER = {
  reserved: `failed to reserve container name "main_pod-a_ci_a_0": name "main_pod-a_ci_a_0" is reserved for "${ID}"`,
  relabelling:
    "Kubelet may be retrying requests that are timing out in CRI-O due to system load: " +
    "error reserving ctr name k8s_main_pod-a_ci_a_0: name is reserved",
  frozen: "failed to create containerd task: failed to create shim task: OCI runtime create failed: unable to freeze",
};
