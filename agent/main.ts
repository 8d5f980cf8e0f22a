import { dispatch } from "./cli/commands.ts";

dispatch(process.argv.slice(2)).then((exitCode) => {
  // What was printed to a pipe may still be on its way.
  process.stdout.write("", () => process.exit(exitCode));
});
