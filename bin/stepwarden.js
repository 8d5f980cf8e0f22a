// What the launcher runs for as long as it finds no compiled program.
import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { compile } from "./compile.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
const CANNOT_RUN = 127;
const PLACEHOLDER_BYTES = 65536;
const here = dirname(fileURLToPath(import.meta.url));

/** Bun's install script moves the program out of its platform's package. Where scripts are off, it is still there. */
function findBun() {
  const manifest = createRequire(import.meta.url).resolve("bun/package.json");
  const installed = join(dirname(manifest), "bin", "bun.exe");
  if (statSync(installed, { throwIfNoEntry: false })?.size > PLACEHOLDER_BYTES) return installed;
  const musl = process.platform === "linux" && !process.report.getReport().header.glibcVersionRuntime;
  const platform = [process.platform, process.arch.replace("arm64", "aarch64")].join("-");
  return createRequire(manifest).resolve(`@oven/bun-${platform}${musl ? "-musl" : ""}/bin/bun`);
}

function cannotRun(error) {
  const cause = error.message.split("\n")[0];
  console.error(`stepwarden: cannot start Bun (${cause}); install stepwarden again, with its optional dependencies`);
  process.exit(CANNOT_RUN);
}

function launch() {
  // Bun would otherwise load the .env and run the preload scripts of whatever folder the user is in.
  const flags = ["--no-env-file", `--config=${join(here, "bunfig.toml")}`, "--no-install", "--no-orphans"];
  const bun = [findBun(), ...flags];
  compile(dirname(here), bun);
  // Bun drops the first `--` after the script, so the user's own must not be the first.
  const [command, ...args] = [...bun, join(here, "..", "agent", "main.ts"), "--"];
  const child = spawn(command, [...args, ...process.argv.slice(2)], { stdio: "inherit" });
  for (const signal of SIGNALS) process.on(signal, () => child.kill(signal));
  child.on("error", cannotRun);
  child.on("exit", (code, signal) => {
    if (signal === null) process.exit(code);
    // A shell stops its script on Ctrl-C only if the command died of the signal.
    if (SIGNALS.includes(signal)) process.removeAllListeners(signal).kill(process.pid, signal);
    process.exit(128 + constants.signals[signal]);
  });
}

try {
  launch();
} catch (error) {
  cannotRun(error);
}
