import assert from "node:assert/strict";
import * as fc from "fast-check";
import { cleanError } from "../../../agent/base/text.ts";
import { excerptLog } from "../../../agent/model/log/excerpt.ts";
import { keepText } from "../../../agent/model/log/kept-text.ts";
import { redactLines } from "../../../agent/model/log/redact.ts";
import { createHider } from "../../../agent/runs/hide-values.ts";
import { assertPrintable, target } from "./target.ts";
import { mutated, pick, readFixtures } from "./texts.ts";

const LONGEST = 256 * 1024;
/** Every secret is made of this, so any part of one is found. */
const MARK = "Zq7";

/** `%` is the secret, `_` is a gap, and `^` is where a program may change colour. */
const IN_ERRORS = ["postgres://etl:%@db/orders", "password^=^%", "Authorization^:_Bearer_%", '{"token":_"%"}'];
const IN_LOGS = [
  ...IN_ERRORS,
  "secret^:_^%",
  "api-key_=_'a %'",
  String.raw`"{\"password\":\"%\"}"`,
  String.raw`password="a\" %"`,
  "mysql --password_^%",
  "curl -u_etl:%",
  "Cookie:_id=%",
  "bearer_^%",
  "glpat-%",
  "eyJhbGciOi.%.%",
  '{"name":"DB-PASSWORD","value":"%"}',
  "-----BEGIN PRIVATE KEY-----\n%%%%\n%\n-----END PRIVATE KEY-----",
];

const lines = readFixtures("logs/*.txt").flatMap((text) => text.split("\n"));
/** Text that shrinks when it is cleaned, which brings the place of a cut into view. */
const shrinking = fc
  .tuple(pick(["\x1b[0m", "\0", "eyJhbGciOi"]), fc.noBias(fc.integer({ min: 1100, max: 1620 })))
  .map(([unit, length]) => unit.repeat(length / unit.length));

function spilled(forms: string[], gaps: string[], colours: string[], repeats: number[]) {
  const parts = { form: pick(forms), gap: pick(gaps), colour: pick(colours), repeats: pick(repeats) };
  const around = { before: fc.oneof(pick(lines), shrinking), after: pick(lines) };
  return fc.record({ ...parts, ...around }).map(({ form, gap, colour, repeats, before, after }) => {
    const spill = form.replaceAll("_", gap).replaceAll("^", colour).replaceAll("%", MARK.repeat(repeats));
    return `${before} ${spill} ${after}`;
  });
}

const assertHidden = (text: string) =>
  assert.ok(
    !text.includes(MARK),
    `a secret is left: ${text.slice(Math.max(0, text.indexOf(MARK) - 60)).slice(0, 100)}`,
  );
const samples = IN_LOGS.map((form) => form.replaceAll("_", " ").replaceAll("^", "").replaceAll("%", MARK.repeat(8)));

export const SECRET_TARGETS = {
  "a secret in a log": target(
    spilled(IN_LOGS, [" ", " ", "  ", "\t"], ["", "\x1b[1;32m"], [6, 6, 14, 100, 1000, 80_000]),
    (log) => {
      assertHidden(keepText(log.split("\n"), false).text);
      assertHidden(JSON.stringify(excerptLog(log, { redact: redactLines })));
    },
  ),

  "a secret in a message": target(
    spilled(IN_ERRORS, [" ", "\t"], ["", "\x1b[1;32m"], [6, 14, 100, 1000]),
    (message) => {
      assertHidden(cleanError(message));
      assertHidden(createHider([])(message));
    },
  ),

  "text that looks like secrets": target(mutated(samples, LONGEST), (text) => {
    assertPrintable(keepText(text.split("\n"), false).text.split("\n"), 1600);
    assertPrintable([cleanError(text)], 300);
  }),
};
