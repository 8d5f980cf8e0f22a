export interface Result {
  code: number;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  cwd?: string;
  input?: string;
  /** The command is killed after this long. */
  timeoutMs?: number;
}

export async function tryRun(command: string[], { cwd, input, timeoutMs }: RunOptions = {}): Promise<Result> {
  const stdin = input === undefined ? "ignore" : new Blob([input]);
  const child = Bun.spawn(command, {
    cwd,
    stdin,
    stdout: "pipe",
    stderr: "pipe",
    timeout: timeoutMs,
    killSignal: "SIGKILL",
  });
  const [code, stdout, stderr] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
  return { code, stdout, stderr };
}

export function outputOf(command: string[], { code, stdout, stderr }: Result): string {
  if (code !== 0) throw new Error(`${command.join(" ")} exited ${code}:\n${stderr || stdout}`);
  return stdout;
}

export async function run(command: string[], options?: RunOptions): Promise<string> {
  return outputOf(command, await tryRun(command, options));
}

export async function* linesOf(stream: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of stream) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split("\n");
    rest = lines.pop() ?? "";
    yield* lines;
  }
  if (rest) yield rest;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
