import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { machine, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { version } from "../../package.json";
import { IMAGE_ENV } from "../../scripts/image.ts";
import { debianProgram } from "../harness/node/tools.ts";
import { run } from "../harness/process.ts";
import { debianRoot } from "../harness/vm/debian-root.ts";

const repo = resolve(import.meta.dir, "../..");
const dir = mkdtempSync(join(tmpdir(), "stepwarden-buildah-"));
afterAll(() => rmSync(dir, { recursive: true }), 120_000);

/** With a store of its own, and with no need of a container runtime. */
async function buildah(...args: string[]): Promise<string> {
  const { root, command } = await debianProgram("buildah", "buildah");
  // buildah runs itself again with an empty environment, so its libraries must lie in the usual place.
  const libraries = `/usr/lib/${machine()}-linux-gnu`;
  const overlay = `mount -t overlay -o "lowerdir=$0:${libraries}" overlay ${libraries}`;
  const script = `if [ -d "$0" ] && [ "$0" != ${libraries} ]; then ${overlay}; fi; exec "$@"`;
  const isolated = ["unshare", "--mount", "sh", "-ec", script, join(root, libraries)];
  const variables = ["env", "BUILDAH_ISOLATION=chroot", `TMPDIR=${dir}`];
  const store = [`--root=${dir}/store`, `--runroot=${dir}/run`, "--storage-driver=vfs"];
  return (await run([...isolated, ...variables, ...command, ...store, ...args], { cwd: repo })).trim();
}

/** buildah needs a policy file. This one admits no image from outside its own store. */
async function policyFlag(): Promise<string> {
  const file = join(dir, "policy.json");
  await Bun.write(
    file,
    JSON.stringify({
      default: [{ type: "reject" }],
      transports: { "containers-storage": { "": [{ type: "insecureAcceptAnything" }] } },
    }),
  );
  return `--signature-policy=${file}`;
}

/** The test reaches no image registry. Like oven/bun's slim image, this is a minimal Debian with Bun on its PATH. */
async function makeBaseImage(policy: string): Promise<void> {
  const base = await buildah("from", policy, "scratch");
  await buildah("copy", base, join(await debianRoot("debian-minimal", "trixie", []), "root"), "/");
  await buildah("copy", base, process.execPath, "/usr/local/bin/bun");
  // `bun install` must trust what this machine does, such as a package cache.
  await buildah("copy", base, process.env.NODE_EXTRA_CA_CERTS ?? "/etc/ssl/certs/ca-certificates.crt", "/ca.crt");
  await buildah("config", "--env=NODE_EXTRA_CA_CERTS=/ca.crt", "--env=PATH=/usr/local/bin:/usr/bin:/bin", base);
  await buildah("commit", policy, "--rm", base, `docker.io/oven/bun:${Bun.version}-slim`);
}

test("the Dockerfile builds an image whose agent starts, as any user, with nothing else in it", async () => {
  const policy = await policyFlag();
  await makeBaseImage(policy);
  await buildah("build", policy, "--pull-never", "--file=deploy/image/Dockerfile", "--tag=stepwarden:test", ".");

  const { config } = JSON.parse(await buildah("inspect", "--type=image", "stepwarden:test")).OCIv1;
  expect(config).toMatchObject({ Entrypoint: ["/usr/local/bin/stepwarden"], Cmd: ["run"] });
  expect(config.Env).toEqual(expect.arrayContaining(Object.entries(IMAGE_ENV).map((pair) => pair.join("="))));
  const container = await buildah("from", policy, "--pull-never", "stepwarden:test");
  const programs = new Bun.Glob("**/{bin,sbin}/*").scanSync(await buildah("mount", container));
  expect([...programs]).toEqual(["usr/local/bin/stepwarden"]);
  expect(await buildah("run", "--user=65534", container, "stepwarden", "--version")).toBe(`stepwarden ${version}`);
  await expect(buildah("run", container, ...config.Entrypoint, ...config.Cmd)).rejects.toThrow("--node-name");
}, 900_000);
