#!/usr/bin/env node
import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
const CANNOT_RUN = 127;
const PLACEHOLDER_BYTES = 65536;
const here = dirname(fileURLToPath(import.meta.url));

/** Bun's install script moves the program out of its platform's package. Where scripts are off, it is still there. */
function findBun() {
  const manifest = createRequire(import.meta.url).resolve("bun/package.json");
  const installed = join(dirname(manifest), "bin", "bun.exe");
  if (statSync(installed, { throwIfNoEntry: false })?.size > PLACEHOLDER_BYTES) return installed;
  const windows = process.platform === "win32";
  const musl = process.platform === "linux" && !process.report.getReport().header.glibcVersionRuntime;
  const platform = [windows ? "windows" : process.platform, process.arch.replace("arm64", "aarch64")].join("-");
  return createRequire(manifest).resolve(`@oven/bun-${platform}${musl ? "-musl" : ""}/bin/bun${windows ? ".exe" : ""}`);
}

function cannotRun(error) {
  const cause = error.message.split("\n")[0];
  console.error(`stepwarden: cannot start Bun (${cause}); install stepwarden again, with its optional dependencies`);
  process.exit(CANNOT_RUN);
}

function launch() {
  // Bun would otherwise load the .env and run the preload scripts of whatever folder the user is in.
  const flags = ["--no-env-file", `--config=${join(here, "bunfig.toml")}`, "--no-install", "--no-orphans"];
  const main = join(here, "..", "agent", "main.ts");
  // Bun drops the first `--` after the script, so the user's own must not be the first.
  const child = spawn(findBun(), [...flags, main, "--", ...process.argv.slice(2)], { stdio: "inherit" });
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
