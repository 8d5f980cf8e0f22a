import { UserError } from "../../base/errors.ts";
import type { Values } from "../command.ts";
import { ACCESS_FLAGS } from "../flags.ts";

/** What it takes to find an agent from outside its pod. */
const LOOKUP_FLAGS = {
  "agent-namespace": { value: "NAME", help: "the agent's namespace (all are searched)" },
  "agent-release": { value: "NAME", help: "the agent's Helm release, where a node has several" },
  ...ACCESS_FLAGS,
} as const;

export const NODE_FLAGS = {
  node: { value: "NAME", help: "run in this node's agent, with your own right to exec" },
  ...LOOKUP_FLAGS,
  attached: { help: "exit when standard input closes; --node runs the agent's side so" },
} as const;

export type NodeFlags = Values<typeof NODE_FLAGS>;

/** The first of the given flags that mean nothing without a cluster. */
export function lookupFlagIn(flags: NodeFlags): string | undefined {
  return Object.keys(LOOKUP_FLAGS).find((name) => [flags[name as keyof NodeFlags] ?? []].flat().length > 0);
}

/** For a command that runs here. It must not pass this machine's answer off as that of the cluster that was named. */
export function runHere(flags: NodeFlags): void {
  const stray = lookupFlagIn(flags);
  if (stray) throw new UserError(`--${stray} needs --node NAME`);
  // The runtime sends no signal when the client of an exec goes away. It only closes standard input.
  if (flags.attached) process.stdin.on("end", () => process.exit(0)).resume();
}

/** Flags as arguments. With `=`, no value can be taken for a flag. */
export function toArgs(flags: Record<string, string | string[] | boolean | undefined>): string[] {
  return Object.entries(flags).flatMap(([name, value]) =>
    value ? `--${name}${value === true ? "" : `=${value}`}` : [],
  );
}
