import { join } from "node:path";
import { cached, debianProgram, install } from "../node/tools.ts";

/**
 * Installs Debian's essential packages and `packages` into the folder `root`, then runs `finish` beside it. Returns the
 * folder above `root`, which is cached until an argument changes.
 */
export async function debianRoot(name: string, suite: string, packages: string[], finish = ""): Promise<string> {
  const { command } = await debianProgram("mmdebstrap", "mmdebstrap");
  const keyrings = join(await install("debian", "debian-archive-keyring"), "usr/share/keyrings");
  // A mirror may be a snapshot, whose signed index has expired. The mounts of the install end with their namespace.
  const script = `
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    unshare --mount "$@" --variant=essential --aptopt='Acquire::Check-Valid-Until "false"' \\
      --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \\
      ${packages.map((each) => `--include=${each}`).join(" ")} ${suite} root \${mirror:+"$mirror"}
    ${finish}`;
  const keyring = `--keyring=${join(keyrings, "debian-archive-keyring.gpg")}`;
  return cached(`${name}-${Bun.hash(script).toString(36)}`, script, [...command, keyring]);
}
