/**
 * How programs report an error. A log is anyone's text, so every repetition in a pattern has a small upper bound,
 * which keeps matching linear. Patterns see a line without its `PREFIX`.
 */

export interface ErrorForm {
  line: RegExp;
  /** Matches the line just before, or those just after, if they hold the message or the place. */
  before?: RegExp;
  after?: RegExp;
  /** The program, or its thread, does not go on after it, whatever is printed later. */
  isFatal?: true;
  /** A warning can have the same form. */
  isLoose?: true;
}

/** The time, or the number of the worker, that a wrapper puts before each line. */
export const PREFIX = /^(?:\[?\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]{8,18}(?:Z|[+-][\d:]{4,5})?\]? )?(?:\[rank\d{1,5}\]: )?/;

const GO_TEST_MESSAGE = /^ {4,16}\w{1,80}_test\.go:\d{1,6}: /;

export const ERROR_FORMS: Record<string, ErrorForm> = {
  "Python, Node, Java or .NET exception": {
    line: /^(?:Uncaught |Unhandled exception\. )?[\w.$]{0,120}(?:Error|Exception)(?: \[\w{1,60}\]| \(\d{1,6}\))?(?:: |$)/,
    isFatal: true,
  },
  "Java exception": { line: /^Exception in thread "|^Caused by: /, isFatal: true },
  "JVM that cannot start": { line: /^Error occurred during initialization of /, after: /^\S/, isFatal: true },
  "Node abort": { line: /^FATAL ERROR: /, isFatal: true },
  "Go panic": { line: /^panic: |^fatal error: /, isFatal: true },
  "Rust panic": {
    line: /^thread '.{1,200} (?:panicked at |has overflowed its stack)/,
    after: /^(?!note: |stack backtrace:| {3})/,
    isFatal: true,
  },
  "Rust abort": { line: /^memory allocation of \d{1,20} bytes failed/, isFatal: true },
  "C++ exception": { line: /^terminate called after throwing /, after: /^ {2}what\(\):/, isFatal: true },
  "Ruby exception": { line: /^\S{1,200}:\d{1,6}:in [`'].{1,600} \([A-Z][\w:]{1,80}\)$/, isFatal: true },
  "Perl error": { line: /^Can't locate \S{1,200} in @INC|^Died at /, isFatal: true },
  "R error": { line: /^Error in .{1,200} :(?: |$)/, after: /^ {2}\S/, isFatal: true },

  "shell error": {
    line: /^\S{1,200}: (?:(?:line )?\d{1,6}: )?(?:.{1,200}: )?(?:(?:command )?not found$|unbound variable|parameter (?:null or )?not set|[Ss]yntax error|[Bb]ad substitution|bad interpreter|cannot execute|[Ii]llegal option|invalid option)/,
    isLoose: true,
  },
  "process killed by a signal": {
    line: /^(?:\S{1,200}: line \d{1,6}: {1,8}\d{1,8} )?(?:Segmentation fault|Bus error|Illegal instruction|Killed|Aborted)(?:$| {2}| \(core)/,
  },
  "failed system call": {
    line: /: (?:permission denied|operation not permitted|no such file or directory|no space left on device|disk quota exceeded|read-only file system|exec format error|too many open files|cannot allocate memory|connection refused)|\(os error \d{1,3}\)/i,
    isLoose: true,
  },
  "dynamic loader": {
    line: /: error while loading shared libraries: |^Error loading shared library |: version `\w{1,20}_[\d.]{1,12}' not found/,
  },
  "Git error": { line: /^fatal: / },
  curl: { line: /^curl: \(\d{1,3}\) /, isLoose: true },
  kubectl: { line: /^Error from server[ :]/, isLoose: true },

  "C, C++, Java or mypy diagnostic": { line: /^\S{1,200}:\d{1,6}: (?:fatal )?error: / },
  "Go diagnostic": { line: /^\S{1,200}\.go:\d{1,6}:\d{1,4}: / },
  "Rust diagnostic": { line: /^error(?:\[E\d{4}\])?: /, after: /^ {1,8}--> / },
  "TypeScript or C# diagnostic": { line: /\berror (?:TS|CS)\d{4,5}: / },
  "Kotlin diagnostic": { line: /^e: (?:file:)?\// },
  sbt: { line: /^\[error\] \S{1,300}:\d{1,6}:/ },
  ESLint: { line: /^ {2,6}\d{1,6}:\d{1,4} {2,6}error {2}/ },
  linker: { line: /: (?:undefined reference to|multiple definition of) |\bld: cannot find / },
  make: { line: /^g?make(?:\[\d{1,3}\])?: \*\*\* No |^\S{1,200}:\d{1,6}: \*\*\* / },
  Maven: { line: /^\[ERROR\] (?:Failed to execute |Plugin |The goal |\S{1,300}:\[\d| {2}\S)|<<< (?:FAILURE|ERROR)!/ },
  Gradle: { line: /^\* What went wrong:/, after: /^(?!\* )/ },
  npm: { line: /^npm (?:error|ERR!) (?:Missing script|code E[A-Z\d]{3}|ERESOLVE|notarget No|Error: )/ },

  "go test": { line: /^ {0,16}--- FAIL: /, before: GO_TEST_MESSAGE, after: GO_TEST_MESSAGE },
  pytest: { line: /^(?:FAILED|ERROR) \S{1,300}\.py\b|^E {3,7}\w/ },
  unittest: { line: /^(?:FAIL|ERROR): \w{1,200} \(/ },
  "cargo test": { line: /^test \S{1,300} \.\.\. FAILED/ },
  "JUnit under Gradle": { line: /^\S{1,200} > .{1,200} FAILED$/, after: /^ {4}\S/ },
  TAP: { line: /^ {0,16}not ok \d(?!.{0,300}# (?:TODO|SKIP))/ },
  "Jest, Vitest, Bun or Node test": {
    line: /^ {0,8}(?:FAIL {1,2}\S{1,200}\.[cm]?[jt]sx?\b|[●✕✖] (?!Console|failing tests)|\(fail\) )/,
  },
  Mocha: { line: /^ {5}\w{0,60}Error(?: \[\w{1,60}\])?: / },
  RSpec: { line: /^rspec \S{1,200}:\d/ },
};

/** Python prints an exception of any name as the first line after this that is not indented. */
export const TRACEBACK = /^Traceback \(most recent call last\):/;
export const CHAINED = /^The above exception was the direct cause /;

/** A line of no known form that still speaks of an error. */
export const VAGUE_ERROR =
  /\b(?:ERROR|FATAL|CRITICAL|FAIL(?:ED|URE)?)\b|\b(?:[Ee]rror|[Ff]atal):|\b(?:level|severity)"?[=:] ?"?(?:error|fatal)|\b[Ff]ailed to |^[EF]\d{4} |^E: /;

/** The program went on after it. */
export const HARMLESS =
  /^.{0,60}\b(?:warn(?:ing)?|debug)\b[\]:" ]|^\S{1,200} \w{1,40}Warning: |^\[?INFO\b|^(?:ok|PASS(?:ED)?|--- PASS:|=== RUN|# Subtest:) |\b(?:ignor(?:ed|ing)|retrying|continuing|skipping|falling back)\b/i;

/** After an error, it shows that the program went on, or came to other grief. */
export const SEQUEL =
  /\b(?:retr(?:y|ied|ying)|recover|continu|ignor|falling back|caught|handled|fail|mismatch|invalid|missing|cannot|could not|unable|no such|not found|refused|timed out)/i;

/** What follows an error and adds no cause of its own: its stack, and the callers' word that it has failed. */
export const AFTERMATH = [
  /^(?: {2}|\+{1,4} |[\])}],?$| ?\d{1,3}: |-{5}|={5})/,
  /^(?:goroutine \d|created by |stack backtrace:|note: |Node\.js v\d|Require stack:|[\w./*()]{1,200}\(.{0,200}\)$)/,
  /^g?make(?:\[\d{1,3}\])?: (?:\*\*\* \[|Leaving )|^collect2: |^error: (?:could not compile|test failed|aborting due)/,
  /^npm (?:error|ERR!|notice)|^\[ERROR\](?:$| To see | Re-run | For more | \[Help | -> )|^FAIL(?:$| {4})|^FAILED \(/,
  /^(?:Error: )?exit (?:status|code) \d|^(?:Aborted|Execution halted)\b|^command terminated with /,
  /^\d{1,20}\+\d{1,20} records |^\d{1,20} bytes |^tar: (?:Exiting with|Error is not)|^set: usage: |^\S{0,20}env: use -/,
  /^RuntimeError: DataLoader worker \(pid\(s\) [\d, ]{1,100}\) exited unexpectedly/,
  /^(?:cleaning up|exiting|aborting|shutting down)\b/i,
];
