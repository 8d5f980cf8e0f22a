import { dispatch } from "./cli/commands.ts";

dispatch(process.argv.slice(2)).then((exitCode) => {
  // Exiting would drop what a slow reader has not yet taken from a pipe. An empty write does not wait for that.
  process.stdout.end(() => process.stderr.end(() => process.exit(exitCode)));
});
