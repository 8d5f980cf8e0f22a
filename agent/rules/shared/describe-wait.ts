import type { ProcessWait } from "../../../proto/observation.ts";
import { quoted } from "../../base/text.ts";
import type { Wording } from "../../model/symptom.ts";

/** A sentence on what the processes wait for, and what to do about that. It claims no more than `/proc` shows to one who may not trace. */
export function describeWait({ kind, processes, peers = [], holder }: ProcessWait): Wording {
  const [who, is, has] =
    processes.length > 1
      ? [`Processes ${quoted(processes)}`, "are", "have"]
      : [`Process ${quoted(processes)}`, "is", "has"];
  switch (kind) {
    case "stopped":
      return {
        summary: `${who} ${has} been stopped by a signal.`,
        fix: "Send it SIGCONT, and find what stopped it. A background process is stopped when it reads from its terminal.",
      };
    case "disk":
      return {
        summary: `${who} ${is} in an uninterruptible wait, as for a disk or a network file system that does not answer.`,
        fix: "Check the step's volumes, and the servers behind them.",
      };
    case "lock":
      return {
        summary: `${who} ${is} waiting for a file lock, which ${holder ? `process "${holder}"` : "another process"} holds.`,
        fix: `Find why the holder keeps it.${holder ? "" : " It may be in another container or pod that shares the volume."}`,
      };
    case "unanswered":
      return {
        summary: `${who} ${is} waiting, and the pod gets no answer from ${peers.join(" or ")}.`,
        fix: "Check that the other end is up and that no NetworkPolicy or firewall drops the packets, and give the call a timeout.",
      };
    case "connection":
      return {
        summary: `${who} ${is} waiting, and the pod is connected to ${peers.join(" and ")}.`,
        fix: "It may be waiting by design, as for a long query. If the other end has no work for it, give the call a timeout or TCP keepalives.",
      };
    case "sleep":
      return {
        summary: `It waits for a "sleep" to end.`,
        fix: "Unless it should sleep this long, correct its script.",
      };
    case "polling":
      return {
        summary: `${who} ${is} waking now and then, as for a timer or a poll.`,
        fix: "It may be waiting by design, as for a remote job. If so, let it log how far that has got.",
      };
    case "blocked":
      return {
        summary: `${who} ${is} blocked without waking, as in a sleep, a deadlock, or a wait on a pipe or FIFO.`,
        fix: "Unless it should sleep this long, find what should wake it. Its last line may say.",
      };
  }
}
