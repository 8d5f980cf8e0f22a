// `bun run build` finds this file by its name. CONTRIBUTING.md says why package.json's `build` script is empty.
process.argv[2] = "scripts/build.ts";
await import("./scripts/with-bun.mjs");
