import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";

const root = resolve(import.meta.dir, "..");

export const BINARY: string = join(root, "dist/stepwarden");

/** The Bun to embed in an executable for another platform. */
export type Runtime = Required<Pick<Bun.CompileBuildOptions, "target" | "executablePath">>;

/** Compiles the agent and its commands into one executable. */
export async function build(binary: string = BINARY, runtime?: Runtime): Promise<void> {
  await mkdir(dirname(binary), { recursive: true });
  // A running executable cannot be overwritten, but it can be replaced.
  const work = await mkdtemp(`${binary}.`);
  const outfile = join(work, "stepwarden");
  try {
    await Bun.build({
      entrypoints: [join(root, "agent/main.ts")],
      // A file in whatever folder the command is run from must not change what it does.
      compile: { outfile, autoloadDotenv: false, autoloadBunfig: false, ...runtime },
      bytecode: true,
      minify: { syntax: true, whitespace: true, identifiers: true, keepNames: true },
      // Each dynamic import becomes a chunk of its own, which takes no memory until it is imported.
      format: "esm",
      splitting: true,
      define: {
        "process.env.NODE_ENV": '"production"',
        // msgpackr would look for its optional addon under the path of the build.
        "process.env.MSGPACKR_NATIVE_ACCELERATION_DISABLED": '"true"',
      },
    });
    await rename(process.platform === "win32" ? `${outfile}.exe` : outfile, binary);
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}

if (import.meta.main) {
  const [binary = BINARY] = process.argv.slice(2);
  await build(binary);
  console.log(`Built ${relative(process.cwd(), binary)}.`);
}
