import { expect, test } from "bun:test";
import { generateKeyPairSync } from "node:crypto";
import { keepText } from "../../../agent/model/log/kept-text.ts";
import { redactLines } from "../../../agent/model/log/redact.ts";
import { parseRecords } from "../../../agent/node/sources/logs/log-file.ts";

const S = "Zq7xW2pLm9Kd";
const keep = (lines, isCut = false) => keepText(lines, isCut);
const numbered = (count) => Array.from({ length: count }, (_, n) => `line ${n} of the output`);

test.each([
  `postgres://etl:${S}@db:5432/orders`,
  `redis://:${S}@cache`,
  `amqp://etl:a/b@${S}@queue/vhost`,
  `https://${S}${S}@git.example/repo`,
  `Authorization: Bearer ${S}`,
  `{"authorization": "Basic ${S}"}`,
  `sent bearer ${S} upstream`,
  `Cookie: session=${S}; theme=dark`,
  `jwt eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.${S}`,
  `DB_PASSWORD=${S}`,
  `+ export AWS_SECRET_ACCESS_KEY=${S}`,
  `password: ${S}`,
  `password = "two ${S} words"`,
  `{'api_key': 'a ${S}'}`,
  `{"clientSecret":"a\\"${S}"}`,
  `"{\\"token\\":\\"a ${S}\\"}"`,
  `{"name":"DB_PASSWORD","value":"${S}"}`,
  `login --password ${S} --user etl`,
  `curl -u etl:${S} https://a.example`,
  `GET /blob?sv=1&sig=${S}`,
  `X-Amz-Signature=${S}`,
  `AccountName=a;AccountKey=${S}==`,
  `Server=db;Pwd=${S};`,
  `key ghp_${S}${S}`,
  `key AIza${S}${S}`,
  `key ${S}/${S}+${S}ab`,
  `\x1b[36mpassword\x1b[0m=\x1b[1m${S}`,
])("hides the secret in %j", (line) => {
  const { text } = keep([line]);
  expect(text).toContain("[redacted]");
  expect(text).not.toContain(S);
});

test("hides an AWS key's id", () => {
  expect(keep([`id AKIA${"ABCD2345".repeat(2)}.`]).text).toBe("id [redacted].");
});

test.each([
  "KeyError: 'customer_id'",
  "SyntaxError: Unexpected token '}' in JSON",
  'FATAL: password authentication failed for user "etl"',
  "GET https://api.example:8443/v1/users/@me",
  "git@git.example:team/repo.git at 3f786850e387550fdab836ed7e6dc881de23001b",
  "pulled app@sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae",
  "max_tokens=4096 author=ada PWD=/work",
  "--- PASS: TestLogin (0.01s)",
  "missing bearer token",
  "docker run -u 1000:1000 app",
  "error[E0433]: in auth::token::Token::new",
])("leaves %j as it is", (line) => {
  expect(keep([line]).text).toBe(line);
});

test("hides a private key whole, cut at either end, prefixed, or on one line", () => {
  const pem = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" });
  const lines = String(pem).trim().split("\n");
  const forms = [
    lines,
    lines.slice(1),
    lines.slice(0, -1),
    lines.map((line) => `12:00:01 [app] ${line}`),
    [JSON.stringify({ pem })],
    [...lines.slice(0, 2), "other output", ...lines.slice(2)],
  ];
  for (const form of forms) {
    const { text } = keep(["before it", ...form, "Error: after it"]);
    for (const line of lines.slice(1, -1)) expect(text).not.toContain(line.slice(0, 12));
    expect(text).toMatch(/^before it\n[\s\S]*\[redacted\]\nError: after it$/);
  }
});

test("a secret that the end of a long line would cut is hidden first", () => {
  expect(keep([`${"x ".repeat(790)}ftp://u:${S}${S}@host`]).text).not.toContain(S.slice(0, 4));
});

test("no line takes more than linear time: a quadratic pattern would need minutes for these", () => {
  const pieces = [
    "a",
    "eyJ-",
    "://",
    "://a:",
    "://a:b@",
    "password",
    'token="\\',
    'token=\\"',
    "--",
    "-u a",
    "bearer ",
    " ",
    "Aa1/",
    "Basic a",
    "-----BEGIN A",
  ];
  for (const piece of pieces) expect(redactLines([piece.repeat(2 ** 18 / piece.length)])).toHaveLength(1);
}, 30_000);

test("keeps the lines that name the error and the end, within 8 KiB", () => {
  const { text, errorLines, exception } = keep([...numbered(50), "ValueError: no such column", ...numbered(2000)]);
  expect({ errorLines, exception }).toEqual({ errorLines: 1, exception: "ValueError" });
  expect(text).toMatch(/^ValueError: no such column\nline 1\d{3} [\s\S]*line 1999 of the output$/);
  expect(Buffer.byteLength(text)).toBeWithin(8100, 8193);
  const wide = keep(Array.from({ length: 40 }, (_, n) => `Error: ${n} ${"漢".repeat(3000)}`));
  expect(Buffer.byteLength(wide.text)).toBeWithin(4000, 8193);
});

test("keeps a short log whole, without what a terminal would obey", () => {
  expect(keep(["10%\r100%", "Error: \x1b]0;title\x07a\u202eb\x9b"])).toMatchObject({
    text: "100%\nError: a b",
    errorLines: undefined,
  });
});

test("joins the parts of each stream's lines, and drops a line whose start is cut off", () => {
  const records = ["stdout P pass", "stderr F warning", `stdout F word=${S}`, "stdout F ", "stdout P end"];
  const text = records.map((record) => `2030-01-01T00:00:00.1Z ${record}\n`).join("");
  expect(parseRecords(text, false)).toEqual(["warning", `password=${S}`, "", "end"]);
  expect(parseRecords(text.slice(5), true).join()).not.toContain(S);
});
