import { dlopen, type Pointer, ptr, read } from "bun:ffi";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { getSystemErrorName } from "node:util";

/** These numbers are the same on amd64 and arm64. */
const [CREATE_RULESET, ADD_RULE, RESTRICT_SELF] = [444, 445, 446];
const [ASK_VERSION, RULE_PATH_BENEATH, PR_SET_NO_NEW_PRIVS, PR_GET_SECCOMP] = [1, 1, 38, 21];
const F_SETFD = 2;
const O_PATH = 0o10000000;

const WRITE_FILE = 1 << 1;
const MAKE_DEVICE = (1 << 6) | (1 << 11);
/** Bits 4 to 12: removing and making each kind of file. */
const REMOVE_AND_MAKE = 0x1ff0;
/** Moving between folders, since version 2, and truncating, since version 3. */
const [REFER, TRUNCATE] = [1 << 13, 1 << 14];

const libc = dlopen("libc.so.6", {
  syscall: { args: ["i64", "i64", "i64", "i64", "i64"], returns: "i32" },
  prctl: { args: ["i32", "i64", "i64", "i64", "i64"], returns: "i32" },
  clone: { args: ["ptr", "ptr", "i32", "i64"], returns: "i32" },
  waitpid: { args: ["i32", "ptr", "i32"], returns: "i32" },
  dlsym: { args: ["ptr", "ptr"], returns: "ptr" },
  fcntl: { args: ["i32", "i32", "i64"], returns: "i32" },
  memfd_create: { args: ["ptr", "u32"], returns: "i32" },
  execve: { args: ["ptr", "ptr", "ptr"], returns: "i32" },
  __errno_location: { returns: "ptr" },
}).symbols;

/** From now on this thread, and what it executes, can write only below `folder` and to /dev/null. */
export function restrictWrites(folder: string | undefined): void {
  if ([CREATE_RULESET, ADD_RULE, RESTRICT_SELF].some(isFatal)) throw systemError("SIGSYS");
  const version = checked(libc.syscall(CREATE_RULESET, 0, 0, ASK_VERSION, 0));
  const writes = WRITE_FILE | REMOVE_AND_MAKE | (version >= 2 ? REFER : 0) | (version >= 3 ? TRUNCATE : 0);
  const handled = new BigUint64Array([BigInt(writes)]);
  const ruleset = checked(libc.syscall(CREATE_RULESET, ptr(handled), handled.byteLength, 0, 0));
  try {
    if (folder) allow(ruleset, folder, writes & ~MAKE_DEVICE);
    allow(ruleset, "/dev/null", WRITE_FILE);
    checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    checked(libc.syscall(RESTRICT_SELF, ruleset, 0, 0, 0));
  } finally {
    closeSync(ruleset);
  }
}

/** Replaces this process with the same command line. `process.execve` would close the pipe of `--config <(...)`. */
export function executeAgain(env: NodeJS.ProcessEnv): never {
  const args = readFileSync("/proc/self/cmdline", "utf8").split("\0").slice(0, -1);
  for (const [, fd] of args.join(" ").matchAll(/\/(?:dev|proc\/self)\/fd\/(\d+)/g)) libc.fcntl(Number(fd), F_SETFD, 0);
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  libc.execve(Buffer.from(`${process.execPath}\0`), toStringArray(args), toStringArray(variables));
  throw lastError();
}

/** Returns the path of a copy that is on no disk, and that `executeAgain` keeps open. */
export function copyToMemory(path: string): string {
  const fd = checked(libc.memfd_create(Buffer.from("copy\0"), 0));
  writeFileSync(fd, readFileSync(path));
  return `/dev/fd/${fd}`;
}

/** C's `char *[]`, followed by its strings, so that they live as long as it does. */
function toStringArray(strings: string[]): Buffer {
  let offset = 8 * (strings.length + 1);
  const buffer = Buffer.from(new ArrayBuffer(offset + Buffer.byteLength(strings.join(" ")) + 1));
  for (const [n, text] of strings.entries()) {
    buffer.writeBigUInt64LE(BigInt(ptr(buffer, offset)), 8 * n);
    offset += buffer.write(text, offset) + 1;
  }
  return buffer;
}

function allow(ruleset: number, path: string, rights: number): void {
  const fd = openSync(path, O_PATH);
  try {
    // The kernel reads 64 bits of rights, then 32 of the descriptor.
    const rule = new BigUint64Array([BigInt(rights), BigInt(fd)]);
    checked(libc.syscall(ADD_RULE, ruleset, RULE_PATH_BENEATH, ptr(rule), 0));
  } finally {
    closeSync(fd);
  }
}

/** A seccomp profile may kill the caller rather than refuse a call. So a child process, which does no more, tries it. */
function isFatal(call: number): boolean {
  if (libc.prctl(PR_GET_SECCOMP, 0, 0, 0, 0) === 0) return false;
  const { SIGCHLD, SIGSYS } = constants.signals;
  const [stack, status] = [new Uint8Array(2 ** 16), new Int32Array(1)];
  const child = libc.clone(libc.dlsym(null, Buffer.from("syscall\0")), stack.subarray(-16), SIGCHLD, call);
  return child > 0 && libc.waitpid(child, status, 0) === child && ((status[0] ?? 0) & 0x7f) === SIGSYS;
}

function checked(result: number): number {
  if (result < 0) throw lastError();
  return result;
}

function lastError(): Error {
  return systemError(getSystemErrorName(-read.i32(libc.__errno_location() as Pointer)));
}

function systemError(code: string): Error {
  return Object.assign(new Error(code), { code });
}
