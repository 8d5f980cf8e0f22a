// package.json's `build` must stay empty: npm would run it, in a nested install, during `npm install --global git+URL`.
process.argv[2] = "scripts/build.ts";
await import("./scripts/with-bun.mjs");
