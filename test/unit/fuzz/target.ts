import assert from "node:assert/strict";
import type * as fc from "fast-check";

export interface Target<Input = never> {
  inputs: fc.Arbitrary<Input>;
  /** Throws if the parser does, or breaks a promise. */
  check(input: Input): unknown;
  /** Inputs that chance would seldom find. */
  examples: Input[];
}

export function target<Input>(
  inputs: fc.Arbitrary<Input>,
  check: (input: Input) => unknown,
  examples: Input[] = [],
): Target<Input> {
  return { inputs, check, examples };
}

export function assertPrintable(texts: (string | undefined)[], longest: number): void {
  for (const text of texts) {
    assert.doesNotMatch(text ?? "", /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/u);
    assert.ok((text ?? "").length <= longest, `${text?.length} characters: ${text?.slice(0, 200)}`);
  }
}

export function assertFraction(progress: string | undefined): void {
  if (progress === undefined) return;
  const [, done, total] = /^(0|[1-9]\d*)\/([1-9]\d*)$/.exec(progress)?.map(Number) ?? [];
  assert.ok(done <= total && total <= 1e12, `progress of ${progress}`);
}

export function assertAmounts(amounts: (number | undefined)[]): void {
  for (const amount of amounts)
    assert.ok(amount === undefined || (Number.isFinite(amount) && amount >= 0), `an amount of ${amount}`);
}
