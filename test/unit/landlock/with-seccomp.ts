// bun with-seccomp.ts CALL ACTION COMMAND...: runs the command under a seccomp filter that gives one call that action.
import { dlopen, ptr } from "bun:ffi";

const [call, action, ...command] = process.argv.slice(2);
const [LOAD, JUMP_IF_EQUAL, RETURN, ALLOW] = [0x20, 0x15, 0x06, 0x7fff0000];
const SKIP_ONE_IF_FALSE = 1 << 24;
const filter = new Uint32Array([LOAD, 0, JUMP_IF_EQUAL | SKIP_ONE_IF_FALSE, +call, RETURN, +action, RETURN, ALLOW]);
const program = new BigUint64Array([4n, BigInt(ptr(filter))]);
const { prctl } = dlopen("libc.so.6", { prctl: { args: ["i32", "i64", "i64", "i64", "i64"], returns: "i32" } }).symbols;
const [SET_NO_NEW_PRIVS, SET_SECCOMP, MODE_FILTER] = [38, 22, 2];
if (prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(SET_SECCOMP, MODE_FILTER, ptr(program), 0, 0)) process.exit(99);
process.execve(command[0], command, process.env);
