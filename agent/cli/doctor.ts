import { command, JSON_OUTPUT } from "./command.ts";
import { EXAMINE_FLAGS, examine } from "./doctor/examine.ts";
import { TROUBLE } from "./exit-codes.ts";
import { doctorLines } from "./view/doctor.ts";
import { print, Terminal, toJson } from "./view/terminal.ts";

export default command({
  flags: { ...EXAMINE_FLAGS, json: JSON_OUTPUT },
  notes: "It checks its own mounts and credentials, so run it in the agent's pod.\nExits 1 if a check fails.",
  async run(flags): Promise<number> {
    const { checks } = await examine(flags);
    const ok = checks.every(({ status }) => status !== "fail");
    print(flags.json ? [toJson({ ok, checks }, 2)] : doctorLines(checks, Terminal.of()));
    return ok ? 0 : TROUBLE;
  },
});
