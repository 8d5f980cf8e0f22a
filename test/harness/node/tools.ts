import { existsSync } from "node:fs";
import { mkdir, symlink } from "node:fs/promises";
import { machine } from "node:os";
import { basename, join } from "node:path";
import { messageOf, tryRun } from "../process.ts";
import { cacheDir, defaultVersion, minorOf } from "./layout.ts";

interface Tool {
  /** Paths inside the package. The first is asked for its version. */
  programs: [string, ...string[]];
  versionArgs: string[];
  fits: RegExp;
  from: "conda" | "debian";
  packageName: string;
  optional?: boolean;
}

const systemPrograms = ["bash", "flock", "mount", "nsenter", "openssl", "setpriv", "tar", "umount", "unshare"];
export const cniPlugins = ["bridge", "host-local", "loopback"];

function toolsFor(version: string): Tool[] {
  const exact = new RegExp(`v${version.replaceAll(".", "\\.")}\\b`);
  const minor = minorOf(version);
  const conda = (packageName: string, fits: RegExp, programs: Tool["programs"], versionArgs = ["--version"]): Tool => ({
    from: "conda",
    packageName,
    fits,
    programs,
    versionArgs,
  });
  const debian = (...args: Parameters<typeof conda>): Tool => ({ ...conda(...args), from: "debian" });
  return [
    conda(`kubernetes-server=${version}`, exact, [
      "bin/kube-apiserver",
      "bin/kube-controller-manager",
      "bin/kube-scheduler",
    ]),
    conda(`kubernetes-node=${version}`, exact, ["bin/kubelet"]),
    conda(
      `kubernetes-client=${version}`,
      new RegExp(`v1\\.(${minor - 1}|${minor}|${minor + 1})\\.\\d+(?![\\d-])`),
      ["bin/kubectl"],
      ["version", "--client"],
    ),
    conda("runc", /version 1\./, ["bin/runc"]),
    conda("kubernetes-helm", /^v[34]\./, ["bin/helm"], ["version", "--short"]),
    // Up to Debian 12 it comes with the server.
    { ...debian("promtool|prometheus", /version [23]\./, ["usr/bin/promtool"]), optional: true },
    { ...debian("prometheus", /version [23]\./, ["usr/bin/prometheus"]), optional: true },
    { ...debian("docker-registry", / v?[23]\./, ["usr/bin/docker-registry"]), optional: true },
    debian("etcd-server", /Version: 3\.[4-9]\./, ["usr/bin/etcd"]),
    debian("containerd", / v?(1\.[67]|2\.\d+)\./, [
      "usr/bin/containerd",
      "usr/bin/containerd-shim-runc-v2",
      "usr/bin/ctr",
    ]),
  ];
}

/** Installing would start system services, and updating the system's package lists is not ours to do. */
const unpackDownloads = `
  if ! download; then
    lists=$PWD/../apt-lists
    mkdir -p "$lists/partial"
    apt-get -qq -o "Dir::State::Lists=$lists" -o Dir::Cache::pkgcache= update
    download -o "Dir::State::Lists=$lists" -o Dir::Cache::pkgcache=
  fi
  for package in ./*.deb; do dpkg-deb -x "$package" files; done
  rm ./*.deb`;

const installers = {
  conda: {
    needs: ["micromamba"],
    script: 'micromamba create -y -q -p "$PWD/files" --override-channels -c conda-forge "$1"',
  },
  debian: {
    needs: ["apt-get", "dpkg-deb"],
    script: `
      download() { for name in \${names//|/ }; do apt-get -qq "$@" download "$name" && return; done; return 1; }
      names=$1
      ${unpackDownloads}`,
  },
  // Of the dependencies, apt downloads those that this machine lacks.
  "debian-with-dependencies": {
    needs: ["apt-get", "dpkg-deb"],
    script: `
      download() {
        apt-get -qq "$@" -o "Dir::Cache::archives=$PWD" -o Debug::NoLocking=true \\
          install --download-only --no-install-recommends "$name"
      }
      name=$1
      mkdir partial
      ${unpackDownloads}`,
  },
};

class NoInstaller extends Error {}

/**
 * Runs a Bash script in a new folder of the cache, unless it has already succeeded there, and returns the folder.
 * Conda prefixes cannot be moved, so a lock and a mark written last stand in for an atomic rename.
 */
export async function cached(name: string, script: string, args: string[], lockName = name): Promise<string> {
  const dir = join(cacheDir, "packages", name);
  if (existsSync(join(dir, "complete"))) return dir;
  await mkdir(join(cacheDir, "packages"), { recursive: true });
  const once = `[ -e "$0/complete" ] && exit; rm -rf --one-file-system "$0"; mkdir "$0"; cd "$0"\n${script}\ntouch complete`;
  const lock = join(cacheDir, "packages", `${lockName}.lock`);
  const { code, stdout, stderr } = await tryRun(["flock", lock, "bash", "-ec", once, dir, ...args]);
  if (code !== 0) throw new Error(`installing ${name} failed: ${(stderr || stdout).trim().slice(-600)}`);
  return dir;
}

/** Returns the folder that holds the package's files. */
export async function install(from: keyof typeof installers, packageName: string): Promise<string> {
  const name = `${from}-${packageName.replace(/[=|]/g, "-")}`;
  const { needs, script } = installers[from];
  const absent = needs.filter((program) => !Bun.which(program));
  if (absent.length > 0 && !existsSync(join(cacheDir, "packages", name, "complete"))) {
    throw new NoInstaller(`installing ${packageName} needs ${absent.join(" and ")} on PATH`);
  }
  return join(await cached(name, script, [packageName], from === "conda" ? "conda" : "debian"), "files");
}

/** The start of a command that runs a program: the one on PATH, or else Debian's with the libraries that it needs. */
export async function debianProgram(
  packageName: string,
  program: string,
): Promise<{ root: string; command: string[] }> {
  if (Bun.which(program)) return { root: "/", command: [program] };
  const root = await install("debian-with-dependencies", packageName);
  const libraries = ["usr/lib", "lib"].map((folder) => join(root, folder, `${machine()}-linux-gnu`));
  const variables = [`PATH=${join(root, "usr/bin")}:${process.env.PATH}`, `LD_LIBRARY_PATH=${libraries.join(":")}`];
  return { root, command: ["env", ...variables, program] };
}

async function locate(tool: Tool): Promise<string[]> {
  const found = tool.programs.map((program) => Bun.which(basename(program)));
  if (found.every((path) => path !== null)) {
    const { stdout, stderr } = await tryRun([found[0] as string, ...tool.versionArgs]);
    if (tool.fits.test(stdout + stderr)) return found;
  }
  const root = await install(tool.from, tool.packageName);
  return tool.programs.map((program) => join(root, program));
}

type HostTool = "helm" | "kubectl" | "promtool" | "prometheus" | "docker-registry";

/** The path of a program that tests run on the host. It needs no cluster and no root. */
export async function tool(name: HostTool): Promise<string> {
  const wanted = toolsFor(defaultVersion).find(({ programs }) => basename(programs[0]) === name) as Tool;
  try {
    return (await locate(wanted))[0] as string;
  } catch (error) {
    throw new Error(`no fitting ${name} is on PATH, and ${messageOf(error)}`, { cause: error });
  }
}

/** Whether tests that need the program must be skipped, which it says aloud. An install that fails is no such case. */
export async function lacks(name: HostTool): Promise<boolean> {
  try {
    await tool(name);
    return false;
  } catch (error) {
    if (!((error as Error).cause instanceof NoInstaller)) return false;
    console.warn(`SKIPPED the tests that need ${name}: ${messageOf(error)}`);
    return true;
  }
}

/** Images hold busybox alone, so it must be linked statically. */
async function locateBusybox(): Promise<string[]> {
  const found = Bun.which("busybox");
  if (found && Bun.which("ldd") && (await tryRun(["ldd", found])).code !== 0) return [found];
  const root = await install("debian", "busybox-static");
  return [join(root, existsSync(join(root, "bin/busybox")) ? "bin/busybox" : "usr/bin/busybox")];
}

async function locateCniPlugins(): Promise<string[]> {
  const complete = (dir: string): boolean => cniPlugins.every((plugin) => existsSync(join(dir, plugin)));
  const dir =
    ["/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni"].find(complete) ??
    join(await install("debian", "containernetworking-plugins"), "usr/lib/cni");
  return cniPlugins.map((plugin) => join(dir, plugin));
}

/** Links every program of a cluster into `dir`/bin, and the network plugins into `dir`/plugins. */
export async function linkTools(version: string, dir: string): Promise<void> {
  const absent = systemPrograms.filter((program) => !Bun.which(program));
  if (absent.length > 0) throw new Error(`the test cluster needs these programs on PATH: ${absent.join(", ")}`);

  const missing: string[] = [];
  const link = async (folder: string, what: string, paths: Promise<string[]>, optional = false): Promise<void> => {
    try {
      for (const path of await paths) await symlink(path, join(dir, folder, basename(path)));
    } catch (error) {
      if (!optional) missing.push(`  ${what}: no fitting version is installed, and ${messageOf(error)}`);
    }
  };
  await Promise.all(["bin", "plugins"].map((folder) => mkdir(join(dir, folder), { recursive: true })));
  await Promise.all([
    ...toolsFor(version).map((tool) =>
      link("bin", tool.programs.map((path) => basename(path)).join(", "), locate(tool), tool.optional),
    ),
    link("bin", "busybox (static)", locateBusybox()),
    link("plugins", `the CNI plugins ${cniPlugins.join(", ")}`, locateCniPlugins()),
  ]);
  if (missing.length > 0) throw new Error(`the test cluster lacks:\n${missing.sort().join("\n")}`);
}
