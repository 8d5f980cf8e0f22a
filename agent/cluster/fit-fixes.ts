import { formatMessage } from "../model/finding.ts";
import type { Answer, FindingAnswer, ReportedAnswer, StepAnswer, Survey } from "../runs/answer.ts";
import type { NamespaceBounds } from "../sizing/admission.ts";
import { fitFix } from "../sizing/fit-fix.ts";
import { ClusterReader } from "./cluster-reader.ts";
import { readBounds } from "./usage/read-bounds.ts";

type Sized = Pick<FindingAnswer, "size">;

/** Keeps the sizes that fixes name within their namespace's LimitRanges and quotas. It reads those once, and only if a fix names one. */
export class FixFitter {
  private bounds?: Promise<Map<string, NamespaceBounds> | undefined>;

  constructor(private readonly cluster: ClusterReader) {}

  /** Starts the read, so that it can share a round trip with others. A fix is only a size to try, so a refusal is worth no warning. */
  prefetch(findings: (Sized | undefined)[]): void {
    if (!findings.some((finding) => finding?.size)) return;
    this.bounds ??= readBounds(new ClusterReader(this.cluster.api, this.cluster.namespace)).then(
      ({ bounds }) => bounds,
      () => undefined,
    );
  }

  /** Resolves to the function that fits this answer, or one that has been made from it since. */
  async forAnswer({ namespace, cause, steps, history }: Answer): Promise<(answer: Answer) => Answer> {
    this.prefetch([cause, ...[...steps, ...history].flatMap((step) => [step.cause, ...step.findings])]);
    const bounds = (await this.bounds)?.get(namespace);
    if (!bounds) return (answer) => answer;
    const fitStep = (step: StepAnswer): StepAnswer => ({
      ...step,
      cause: step.cause && fit(step.cause, bounds),
      findings: step.findings.map((finding) => fit(finding, bounds)),
    });
    const fitReported = (reported: ReportedAnswer): ReportedAnswer => {
      const { reason, cause: summary, fix } = fit(reported, bounds);
      return fix === reported.fix ? reported : { ...reported, fix, message: formatMessage({ reason, summary, fix }) };
    };
    return (answer) => ({
      ...answer,
      cause: answer.cause && fit(answer.cause, bounds),
      steps: answer.steps.map(fitStep),
      history: answer.history.map(fitStep),
      pods: answer.pods.map((pod) => ({ ...pod, findings: pod.findings.map(fitReported) })),
    });
  }

  fitRuns(runs: Survey["runs"]): Promise<Survey["runs"]> {
    return Promise.all(runs.map(async (run) => ({ ...run, cause: await this.fitCause(run.cause, run.namespace) })));
  }

  async fitCause<T extends Sized & { fix?: string }>(cause: T, namespace: string): Promise<T> {
    this.prefetch([cause]);
    return fit(cause, (await this.bounds)?.get(namespace));
  }
}

function fit<T extends Sized & { fix?: string }>(finding: T, bounds: NamespaceBounds | undefined): T {
  const fix = finding.size && bounds && fitFix(finding.size, bounds);
  return fix ? { ...finding, fix } : finding;
}
