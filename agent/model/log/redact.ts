import { stripANSI } from "bun";

const MARK = "[redacted]";

/**
 * A tenant writes this text, so every pattern takes linear time: it starts at a fixed word or at the start of a run of
 * its characters, and a repeat that can fail afterwards is bounded, or stops where the next match would start.
 */
const TOKENS = [
  /(?<![\w-])eyJ[\w-]{5,}(?:\.[\w-]*){0,4}/,
  /\b(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b/,
  /\b(?:AIza|ya29\.|GOCSPX-|glpat-|gh[pousr]_|github_pat_|xox[abeprs]-|hv[sb]\.|pypi-|dckr_pat_)[\w.-]{16,}/,
  /\b(?:hf|npm|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{20,}/,
  /\bsk-[\w-]{32,}/,
  /(?<=hooks\.slack\.com\/services\/)[\w/]+/,
  // An AWS secret key has no prefix. A digest is as long, but is in one case, and a path has dots or dashes.
  /(?<![\w/+.-])(?=[A-Za-z0-9/+]{40}(?![\w/+=.-]))(?=[^A-Z]{0,39}[A-Z])(?=[^a-z]{0,39}[a-z])(?=\D{0,39}\d)[^/].{39}/,
];
const TOKEN = new RegExp(TOKENS.map(({ source }) => source).join("|"), "g");

const SECRET_NAME = String.raw`(?:pass(?:word|wd|phrase)|[_.-]pass|[_.-]pwd|(?<=;)pwd|secret|token|credentials?|signature|(?<=[?&])sig|(?<![a-z])auth|(?:api|access|account|private|secret|signing|encryption|license|master|client)[_.-]?key|_key)(?:[_-]?(?:id|data|value|base|b64|string|\d{1,2}))?`;
/** A quoted value may hold spaces. In JSON that is itself quoted, the quotes are escaped. */
const VALUE = String.raw`(?:\\"(?:(?!\\").)*(?:\\")?|b?"(?:[^"\\]|\\.)*"?|b?'[^']*'?|\S+)`;
const QUOTE = String.raw`\\?["']?`;

const AFTER_PREFIX = [
  /(:\/\/[^\s/:@]{0,256}:)(?!\d{1,5}\/)(?!@)[^\s@:]*(?::(?!\/\/)[^\s@:]*){0,64}(?:@[^\s/@]{0,256}(?=@)){0,4}(?=@)/g,
  /(:\/\/)[\w.~%-]{20,}(?=@)/g,
  new RegExp(String.raw`((?:authorization|cookie)${QUOTE}\]?\s{0,8}[:=]\s{0,8}${QUOTE})[^"'\r]+`, "gi"),
  /(\bbearer\s{1,8})(?![a-z]{1,15}(?![\w+/=.~-]))[\w+/=.~-]{6,}/gi,
  /(\bBasic\s{1,8})(?=[A-Za-z]{0,64}[\d+/=])[A-Za-z0-9+/=]{12,}/g,
  new RegExp(String.raw`(${SECRET_NAME}${QUOTE}\]?\s{0,40}(?:=>|:=|=|:(?!:))\s{0,40})${VALUE}`, "gi"),
  new RegExp(`(${SECRET_NAME}${QUOTE},\\s{0,8}${QUOTE}value${QUOTE}:\\s{0,8})${VALUE}`, "gi"),
  new RegExp(String.raw`((?<![\w-])--[\w-]{0,40}?(?:password|passwd|token|secret|key)\s{1,8})(?!-)${VALUE}`, "gi"),
  /((?<!\S)(?:-u|--user)(?:=|\s{1,8})['"]?[^\s:]{1,64}:)(?!\d{1,6}\b)\S+/g,
];

const KEY_BEGIN = /-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----/;
const KEY_END = /-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----/;
const KEY_BODY = /(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60}/;
const KEY_HEADER = /\b(?:Proc-Type|DEK-Info|Version|Comment): /;

/** Hides what looks like a credential. It takes whole lines, since a cut can part a secret from what gives it away. */
export function redactLines(lines: string[]): string[] {
  // A colour code between a key and its value would hide that they belong together.
  return hidePrivateKeys(lines.map((line) => stripANSI(line))).map((line) =>
    AFTER_PREFIX.reduce((text, pattern) => text.replace(pattern, `$1${MARK}`), line.replace(TOKEN, MARK)),
  );
}

/** A key may lack its first or its last line, and other output may fall between its lines. */
function hidePrivateKeys(lines: string[]): string[] {
  const shown: string[] = [];
  let isOpen = false;
  let checked = 0;
  for (const line of lines) {
    const [begin, end] = [line.search(KEY_BEGIN), line.search(KEY_END)];
    if (begin >= 0) {
      isOpen = end < begin;
      shown.push(line.slice(0, end >= 0 && isOpen ? 0 : begin) + MARK);
    } else if (end >= 0) {
      // The last line of a key's body is short, and so looks like any word.
      for (let at = checked; at < shown.length; at++)
        if (at === shown.length - 1 || KEY_BODY.test(shown[at] ?? "")) shown[at] = MARK;
      checked = shown.push(MARK);
      isOpen = false;
    } else {
      const isTail = shown.at(-1) === MARK && /^\s{0,40}[A-Za-z0-9+/=]{1,80}\s{0,4}$/.test(line);
      shown.push(isOpen && (isTail || KEY_BODY.test(line) || KEY_HEADER.test(line)) ? MARK : line);
    }
  }
  return shown.filter((line, at) => line !== MARK || !shown[at - 1]?.endsWith(MARK));
}
