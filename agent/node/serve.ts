import { chmodSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type NodeStatus, STATUS_SOCKET } from "../../proto/status.ts";
import { UserError } from "../base/errors.ts";
import { LIMITS, type Listener, type Probes } from "../base/listen.ts";

export interface Served extends Probes {
  status(): Promise<NodeStatus>;
}

/** Two agents on one journal would each spend the same budgets. */
export async function checkAlone(stateDir: string): Promise<void> {
  const options = { unix: join(stateDir, STATUS_SOCKET), socket: { data: () => {} } };
  const socket = await Bun.connect(options).catch(() => undefined);
  if (!socket) return;
  socket.end();
  throw new UserError(`another agent is running with --state-dir ${stateDir}; stop it, or choose another folder`);
}

/** Details of pods are for those who can read the state folder. Throws where the socket cannot be made. */
export function listenLocally(stateDir: string, served: Served): Listener {
  const unix = join(stateDir, STATUS_SOCKET);
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  rmSync(unix, { force: true });
  const server = Bun.serve({ ...LIMITS, unix, fetch: async () => Response.json(await served.status()) });
  chmodSync(unix, 0o600);
  return { address: unix, stop: () => void server.stop(true) };
}
