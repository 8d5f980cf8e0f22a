import { rmSync, writeFileSync } from "node:fs";
import { release } from "node:os";
import { codeOf, messageOf, UserError } from "../base/errors.ts";
import { formatSize } from "../base/units.ts";
import { VERSION } from "../base/version.ts";
import { loadSegments } from "../journal/read.ts";
import { command, JSON_OUTPUT } from "./command.ts";
import { EXAMINE_FLAGS, examine } from "./doctor/examine.ts";
import { print, Terminal, toJson, warn, write } from "./view/terminal.ts";

export default command({
  flags: {
    output: { short: "o", value: "FILE", help: "where to write; - is standard output (a new file here)" },
    ...EXAMINE_FLAGS,
    json: JSON_OUTPUT,
  },
  notes:
    "It holds the journal, status, doctor's checks and versions, and no secret.\n" +
    "From the agent's pod: kubectl exec POD -- stepwarden bundle -o - > bundle.tar.gz",
  async run(flags): Promise<number> {
    if (flags.output === "-" && process.stdout.isTTY)
      throw new UserError("an archive is not written to a terminal; redirect it");
    // A bundle is wanted most where the agent has never worked, so a missing journal does not stop it.
    const segments = await loadSegments(flags["state-dir"]).catch((error) => void warn([messageOf(error)]));
    const { node, status, checks } = await examine(flags);
    const time = new Date().toISOString();
    const about = { agentVersion: VERSION, bun: Bun.version, kernel: release(), arch: process.arch, node, time };
    const files = {
      "about.json": toJson(about, 2),
      "doctor.json": toJson(checks, 2),
      ...(status && { "status.json": toJson(status, 2) }),
      ...Object.fromEntries([...(segments ?? [])].map(([name, bytes]) => [`journal/${name}`, bytes])),
    };
    const bytes = await new Bun.Archive(files, { compress: "gzip" }).bytes();
    if (flags.output === "-") {
      write(bytes);
      return 0;
    }
    const path =
      flags.output ?? `stepwarden-${node?.replace(/[^\w.-]/g, "_") ?? "node"}-${time.replace(/[-:]|\..*/g, "")}.tar.gz`;
    save(path, bytes);
    const summary = { path, bytes: bytes.length, files: Object.keys(files) };
    print([flags.json ? toJson(summary, 2) : Terminal.of().line(`wrote ${path} (${formatSize(bytes.length)})`)]);
    return 0;
  },
});

function save(path: string, bytes: Uint8Array): void {
  try {
    writeFileSync(path, bytes, { flag: "wx", mode: 0o600 });
  } catch (error) {
    if (codeOf(error) === "EEXIST") throw new UserError(`${path} exists already; give another --output`);
    if (codeOf(error) === "ENOSPC") rmSync(path, { force: true });
    const cause = codeOf(error) ?? messageOf(error);
    throw new UserError(`${path} cannot be written (${cause}); give another --output, or - for standard output`);
  }
}
