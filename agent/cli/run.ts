import { UserError } from "../base/errors.ts";
import { loadConfig } from "../config/load.ts";
import { CGROUP_DIR, CONFIG, command, KUBELET_DIR, STATE_DIR } from "./command.ts";

export default command({
  flags: {
    "node-name": { value: "NAME", help: "this node's name in the cluster ($NODE_NAME)" },
    "kubelet-dir": KUBELET_DIR,
    "cgroup-dir": CGROUP_DIR,
    "state-dir": STATE_DIR,
    config: CONFIG,
  },
  async run(flags): Promise<number> {
    await loadConfig(flags.config);
    throw new UserError("the agent is not wired up");
  },
});
