import { expect } from "bun:test";
import { stepwarden } from "./agent/agent.ts";
import type { Json } from "./api.ts";
import type { Node } from "./node/node.ts";
import type { Result } from "./process.ts";
import { eventually } from "./wait.ts";

/** Starting the command takes about a core-second, so it is not polled as often as the API is. */
const PAUSE_MS = 2000;

/** Runs `explain` and `stuck` on one namespace, as the admin or with another kubeconfig. */
export class Explainer {
  constructor(
    private readonly node: Node,
    private readonly namespace: string,
    private readonly kubeconfig?: string,
  ) {}

  run(...args: string[]): Promise<Result> {
    const env = this.kubeconfig ? { KUBECONFIG: this.kubeconfig } : undefined;
    return this.node.tryRun([...stepwarden, ...args, "-n", this.namespace], { env });
  }

  async text(target: string): Promise<string> {
    return (await this.run("explain", target)).stdout;
  }

  /** Waits until the JSON matches, and returns it with the `code` that `--exit-code` gave. */
  says(target: string, expected: object): Promise<Json> {
    return this.until(["explain", target, "--exit-code"], (answer) => expect(answer).toMatchObject(expected));
  }

  /** Waits until `stuck` lists just these, given as `{name: "verdict reason"}`. */
  lists(expected: Record<string, string>): Promise<Json> {
    const entry = ({ name, verdict, cause }: Json): string[] => [name, `${verdict} ${cause.reason}`];
    return this.until(["stuck"], ({ runs }) => expect(Object.fromEntries(runs.map(entry))).toEqual(expected));
  }

  private until(args: string[], assert: (answer: Json) => void): Promise<Json> {
    const check = async (): Promise<Json> => {
      const { code, stdout, stderr } = await this.run(...args, "--json");
      try {
        const answer = { ...JSON.parse(stdout), code };
        assert(answer);
        return answer;
      } catch (error) {
        await Bun.sleep(PAUSE_MS);
        throw new Error(`${stderr}${error}`);
      }
    };
    return eventually(check, { what: args.join(" ") });
  }
}

/** Matches a cause by its reason, and by parts of its summary and of its details. */
export function cause(reason: string, summary: string | RegExp = "", detail?: string | RegExp): object {
  const like = (part: string | RegExp): unknown =>
    typeof part === "string" ? expect.stringContaining(part) : expect.stringMatching(part);
  return { reason, summary: like(summary), ...(detail && { details: expect.arrayContaining([like(detail)]) }) };
}

/** A registry on the node's loopback that has no image at all. */
export async function emptyRegistry(node: Node, dir: string): Promise<{ host: string; stop(): Promise<void> }> {
  const port = 20_000 + Math.floor(Math.random() * 10_000);
  const server = node.spawn(["busybox", "httpd", "-f", "-p", `127.0.0.1:${port}`, "-h", dir]);
  await eventually(() => node.fetch(port, "/v2/"));
  return { host: `127.0.0.1:${port}`, stop: () => server.kill() };
}
