// The agent with a wall clock that each SIGUSR2 steps: three days ahead, then three days behind.
import { systemClock } from "../../../agent/base/clock.ts";
import { dispatch } from "../../../agent/cli/commands.ts";

let offsetMs = 0;
process.on("SIGUSR2", () => {
  offsetMs = -offsetMs || 3 * 86_400_000;
});
systemClock.wall = () => Date.now() + offsetMs;
process.exit(await dispatch(process.argv.slice(2)));
