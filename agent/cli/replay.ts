import { loadConfig } from "../config/load.ts";
import { readRecording } from "../node/journal/read.ts";
import { Replay } from "../node/journal/replay/replay.ts";
import { command } from "./command.ts";
import { TROUBLE } from "./exit-codes.ts";
import { CONFIG, JSON_OUTPUT, STATE_DIR } from "./flags.ts";
import { finishWithoutReader, printEach, warn } from "./output.ts";
import { replayJson, replayLines } from "./view/replay.ts";
import { Terminal } from "./view/terminal.ts";

export default command({
  args: ["[journal or bundle]"],
  flags: {
    config: { ...CONFIG, help: "a configuration to try in place of the recorded one" },
    "exit-code": { help: "exit 1 if the live agent decided otherwise" },
    "state-dir": { ...STATE_DIR, help: "what to replay if nothing is named" },
    json: JSON_OUTPUT,
  },
  notes: "It needs no cluster, and changes nothing.",
  async run(flags, [path]): Promise<number> {
    const config = flags.config === undefined ? undefined : await loadConfig(flags.config);
    const recording = await readRecording(path ?? flags["state-dir"]);
    warn(recording.warnings);
    const replay = new Replay(recording, await loadConfig(undefined), config);
    if (flags["exit-code"]) finishWithoutReader();
    await printEach(flags.json ? replayJson(replay) : replayLines(replay, Terminal.of()));
    return flags["exit-code"] && replay.differences().length > 0 ? TROUBLE : 0;
  },
});
