import { isatty } from "node:tty";
import * as v from "valibot";
import { briefOf } from "../base/errors.ts";
import type { ExecConfig } from "./kubeconfig-files.ts";

const text = v.nullish(v.string());
const status = v.object({ token: text, clientCertificateData: text, clientKeyData: text, expirationTimestamp: text });
const outputSchema = v.pipe(v.string(), v.parseJson(), v.object({ status }));

export type ExecCredential = v.InferOutput<typeof status>;

/** Runs a credential plugin as kubectl does. The Kubernetes client's own runner hides its prompts and tells it nothing. */
export class ExecPlugin {
  private last: ExecCredential | undefined;
  private running: Promise<ExecCredential> | undefined;

  /** `cluster` is for a plugin that asks for it with `provideClusterInfo`. */
  constructor(
    private readonly config: ExecConfig,
    private readonly cluster: () => object,
  ) {}

  /** The last credential, unless it has expired or the server has refused it. */
  async credential(wasRefused: boolean): Promise<ExecCredential> {
    if (wasRefused || Date.parse(this.last?.expirationTimestamp ?? "") <= Date.now()) this.last = undefined;
    if (this.last) return this.last;
    // Calls that are made together share one login.
    this.running ??= this.run().finally(() => {
      this.running = undefined;
    });
    return this.running;
  }

  private async run(): Promise<ExecCredential> {
    const child = this.spawn();
    const [output, exitCode] = await Promise.all([child.stdout.text(), child.exited]);
    if (exitCode !== 0) throw this.failure(`exited with code ${exitCode}`);
    // The output may hold a secret, so no error quotes it.
    const parsed = v.safeParse(outputSchema, output);
    const credential = parsed.success ? parsed.output.status : undefined;
    if (!credential?.token && !credential?.clientCertificateData) {
      throw this.failure("printed no ExecCredential with a token or a certificate");
    }
    this.last = credential;
    return credential;
  }

  private spawn(): Bun.Subprocess<"inherit" | "ignore", "pipe", "inherit"> {
    const { apiVersion, command, args, env, installHint, provideClusterInfo, interactiveMode } = this.config;
    if (!command) throw new Error("the exec plugin has no command");
    const interactive = interactiveMode !== "Never" && isatty(0);
    if (interactiveMode === "Always" && !interactive) throw this.failure("needs a terminal on standard input");
    const spec = { interactive, cluster: provideClusterInfo ? this.cluster() : undefined };
    const variables = Object.fromEntries((env ?? []).map(({ name, value }) => [name, value]));
    const KUBERNETES_EXEC_INFO = JSON.stringify({ kind: "ExecCredential", apiVersion, spec });
    try {
      return Bun.spawn([command, ...(args ?? [])], {
        env: { ...process.env, ...variables, KUBERNETES_EXEC_INFO },
        stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
      });
    } catch (error) {
      throw this.failure(`cannot be run (${briefOf(error)})${installHint ? `; ${installHint}` : ""}`);
    }
  }

  private failure(what: string): Error {
    return new Error(`the plugin ${this.config.command} ${what}`);
  }
}
