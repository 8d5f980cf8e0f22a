import { examine } from "../node/doctor/examine.ts";
import { command } from "./command.ts";
import { TROUBLE } from "./exit-codes.ts";
import { EXAMINE_FLAGS, JSON_OUTPUT } from "./flags.ts";
import { finishWithoutReader, print } from "./output.ts";
import { NODE_FLAGS, runHere } from "./remote/flags.ts";
import { doctorLines } from "./view/doctor.ts";
import { Terminal, toJson } from "./view/terminal.ts";

export default command({
  flags: {
    ...EXAMINE_FLAGS,
    "send-test": { help: "have the recorder send each route a test message" },
    json: JSON_OUTPUT,
    ...NODE_FLAGS,
  },
  notes:
    "It checks its own mounts and credentials, so give --node, or run it in the agent's pod.\nExits 1 if a check fails.",
  async run(flags): Promise<number> {
    if (!flags.node) runHere(flags);
    const { checks } = flags.node
      ? await (await import("./remote/examine.ts")).examineOn(flags.node, flags)
      : await examine(flags);
    if (flags["send-test"]) checks.push(...(await (await import("./send-test.ts")).testRoutes(flags)));
    const ok = checks.every(({ status }) => status !== "fail");
    finishWithoutReader();
    print(flags.json ? [toJson({ ok, checks }, 2)] : doctorLines(checks, Terminal.of()));
    return ok ? 0 : TROUBLE;
  },
});
