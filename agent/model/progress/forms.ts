/**
 * How programs print their progress. Every repetition in a pattern has a bound, so a line costs time in proportion to
 * its length. A pattern names `done` and `total`, or `left` and `total`, or `percent`. With `item`, a
 * rise counts only if that has changed too.
 */
export interface Form {
  name: string;
  pattern: RegExp;
  /** How often it must rise toward one total before a log is believed. A line that only one program prints needs none. */
  rises?: number;
  /** It counts one transfer, stage or epoch, so any other counter around it says more. */
  isInnermost?: true;
  /** It may end before its total, with nothing to say so. */
  mayStopShort?: true;
  /** Its lines come in any order, so a lower count is no new start. */
  isUnordered?: true;
  /** It reports the work of many seconds in one line, which a runtime may hold back. */
  fillsLine?: true;
}

const raw = String.raw;
const N = raw`\d{1,13}`;
const FRACTION = `(?<done>${N})/(?<total>${N})`;
const PERCENT = raw`(?<percent>\d{1,3})(?:\.\d{1,6})?%`;
const SCALED = raw`${N}(?:\.\d{1,6})?[kMGT]?`;
const SIZE = raw`[\d.,]{1,24}[kKMGTP]?`;
const RSYNC_RATE = raw` {1,12}[\d.,]{1,12}[kMG]B/s {1,6}[\d:?]{7,10}`;

function form(name: string, source: string, traits: Partial<Form> = {}, flags: string = ""): Form {
  return { name, pattern: new RegExp(source, flags), ...traits };
}

export const TQDM = "tqdm";
const BAR = raw`\|[^|]{0,400}\|`;
const TQDM_COUNT = ` {0,8}(?<done>${SCALED})/(?<total>${SCALED})`;

/** Where two match one line, the first is the outer. */
export const PROGRAM_FORMS: readonly Form[] = [
  // A `bar_format` may leave out the bar or the times.
  form(TQDM, raw`\d{1,3}%(?:${BAR}|(?= {0,8}\S{3,50} \[\d{1,4}:\d\d))${TQDM_COUNT}(?= |, )`),
  // With nothing after it, the total may have been cut short.
  form(TQDM, raw`\d{1,3}%${BAR}${TQDM_COUNT}$`, { rises: 1 }),
  // Its `to-chk` counts the files that are left. With `--progress` the percentage is one file's, and starts over.
  form("rsync files", raw` 100%${RSYNC_RATE} \(xfe?r#${N}, (?:to|ir)-che?c?k=(?<left>${N})/(?<total>${N})\)`, {
    rises: 1,
  }),
  form("rsync", `^${SIZE} {1,3}${PERCENT}${RSYNC_RATE}`, { isInnermost: true }),
  // With no total it still prints 100, but no time in all.
  form("curl", raw`^(?<percent>\d{1,3})(?: {1,7}${SIZE}){7} {1,4}\d{1,3}(?::\d\d|[dh] )`, { isInnermost: true }),
  form("curl -#", `^#{1,400} {1,400}${PERCENT}$`, { isInnermost: true }),
  form("wget", raw`^${N}K [. ]{20,80}${PERCENT} `, { isInnermost: true }),
  form("pytest", raw`^(?:\S{1,300} )?[.sFExX]{1,300} {1,300}\[ {0,6}(?:${PERCENT}|${FRACTION})\]$`, {
    fillsLine: true,
  }),
  form(
    "pytest -v",
    raw` (?:PASSED|FAILED|SKIPPED|ERROR|XFAIL|XPASS)(?: \([^)]{0,200}\))? {1,200}\[ {0,6}(?:${PERCENT}|${FRACTION})\]$`,
  ),
  form("pytest-xdist", raw`^\[gw\d{1,4}\] \[ {0,6}(?:${PERCENT}|${FRACTION})\] `),
  form("CMake", raw`^\[ {0,2}${PERCENT}\] (?:Building|Linking|Built target|Generating) `),
  form("CTest", raw`^${FRACTION} Test {1,6}#\d`),
  form("dbt", raw`^(?:\d\d:\d\d:\d\d(?: \|)? {1,2})?(?<done>${N}) of (?<total>${N}) START `),
  form(
    "dbt",
    raw`^(?:\d\d:\d\d:\d\d(?: \|)? {1,2})?(?<done>${N}) of (?<total>${N}) (?:OK|PASS|FAIL|WARN|ERROR|SKIP) .{0,400}\.\. \[`,
    { isUnordered: true },
  ),
  form("Keras", raw`^${FRACTION} (?:━{10,40}|\[[=>.]{10,40}\]) `, { isInnermost: true }),
  form("Spark", raw`^\[Stage ${N}:[=> ]{0,200}\((?<done>${N}) \+ -?${N}\) / (?<total>${N})\]`, { isInnermost: true }),
  form(
    "Spark log",
    raw`Finished task [\d.]{1,16} in stage [\d.]{1,16} \(TID ${N}\) in ${N} ms on [^(]{1,260}\([^)]{1,60}\) \(${FRACTION}\)`,
    { isInnermost: true },
  ),
  form("BuildKit", raw`^#\d{1,5} \[(?:[\w./>-]{1,80} {1,3}){0,2} ?${FRACTION}\] [A-Z]{3}`),
];

const UNITS =
  "step|epoch|batch|iteration|iter|item|file|chunk|shard|part|partition|page|task|job|row|record|sample|frame|image|" +
  "document|table|fold|trial|round|episode|test";
const VERBS =
  "process|complet|finish|cop[yi]|upload|download|transferr|sync|migrat|import|export|index|convert|render|train|" +
  "evaluat|compil|build|scann|pars|extract|ingest|generat|encod|embedd|load|fetch|writ|sav|insert|scrap|crawl|analy[sz]";
const VERB = `(?:${VERBS})(?:ing|ed)|progress|done|wrote`;
const COUNT = raw`\d{1,3}(?:,\d{3}){1,4}|${N}`;
/** Not a part of a date, a path, an address, a version or a size. */
const OUT_OF = raw`(?<done>${COUNT})(?: ?/ ?| of | out of )(?<total>${COUNT})(?![\w/%-]|[.,:]\d|\.[a-z])`;
const STARTS = raw`(?<![\w./-])`;
const GAP = raw`"?(?:[:=] {0,8}| {1,8})["[(#]? {0,8}`;
const moving: Partial<Form> = { rises: 1, mayStopShort: true };

/** Counters that anyone may print. Only a word that names work makes one progress, since a gauge can rise too. */
export const COUNTER_FORMS: readonly Form[] = [
  form("Epoch", `^Epoch ${OUT_OF}(?=:|$)`, { mayStopShort: true }),
  // A loop of tries, or each worker of a pool, prints the same words after such a number.
  form(
    "Ninja",
    raw`^\[ {0,6}${FRACTION}\] (?:(?:${VERB}|${UNITS}|linking|resolving)\b|(?<item>.{1,200}))`,
    moving,
    "i",
  ),
  // It is the outer loop wherever it stands in the line.
  form("counter", `${STARTS}(?<label>epoch)${GAP}${OUT_OF}`, moving, "i"),
  form("counter", `${STARTS}(?<label>${UNITS}|(?:${VERB})(?: [a-z]{1,20})?)${GAP}${OUT_OF}`, moving, "i"),
  form("counter", raw`(?<![^\s"[(])${OUT_OF}[\])]? (?<label>(?:[a-z]{1,20} )?(?:${VERB}|complete))\b`, moving, "i"),
  form("percentage", `${STARTS}(?!saved)(?<label>${VERB})${GAP}${PERCENT}`, moving, "i"),
  form("percentage", raw`(?<![^\s"[(])${PERCENT} (?<label>complete|completed|done|finished)\b`, moving, "i"),
  form("bare", `^(?:${FRACTION}|${PERCENT})$`, { ...moving, rises: 2 }),
];

/** A line that tells of tries or of waiting is no progress, whatever else it says. */
export const TRYING =
  /retr(?:y|ie[sd])|attempt|\btr(?:y|ies|ying)\b|back.?off|reconnect|\bwait|\bpoll|\bsleeping|could not|can(?:not|'t)|unable|refused|timed out|\btimeout\b(?![=:])|connect(?:ing|ion (?:error|fail|lost|reset))|unavailable|not (?:ready|up|yet)\b/i;

/** Words next to a counter that make it a gauge or a score. */
export const GAUGE =
  /\b(?:open|used|usage|using|free|limit|quota|capacity|max|best|ready|available|active|running|pending|queued?|pool|threads|workers|connections|slots|buffer|heap|dropped|skipped|cpu|memory|disk|acc|accuracy|score|ratio|rate|hits?|errors?|fail\w{0,4}|correct|on|at|since|until|from|for|date|day|port|version)\b/i;

/** Words after a counter that do the same, unless they name the next value, as in `loss=0.25`. */
export const GAUGE_AFTER =
  /^ (?:failed|errors?|used|open|ready|running|active|correct|(?:acc|accuracy|loss)(?!:? {1,4}-?\.?\d)|split|faster|slower|smaller|larger|of (?:the )?(?:space|time|memory))\b(?!=)/i;
