import { messageOf, type OnFault } from "../../../base/errors.ts";
import type { Log } from "../../../base/log.ts";
import { cleanError } from "../../../base/text.ts";

export function logFaults(log: Log): OnFault {
  return (error, pod) => {
    const detail = cleanError(messageOf(error));
    const at = error instanceof Error ? /^\s+at (.+)/m.exec(error.stack ?? "")?.[1] : undefined;
    const fields = { namespace: pod?.namespace, pod: pod?.name, detail, at: at && cleanError(at) };
    log.write("error", fields, "a fault in the agent; it goes on", detail);
  };
}
