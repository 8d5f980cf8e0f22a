import { UserError } from "../base/errors.ts";
import { clean } from "../base/text.ts";
import { readReport } from "../cluster/history/read-report.ts";
import { command } from "./command.ts";
import { ALL_NAMESPACES, CLUSTER_FLAGS, JSON_OUTPUT, NO_HEADERS } from "./flags.ts";
import { checkOneFormat, HTML_OUTPUT, savePage } from "./html.ts";
import { openCluster } from "./open-cluster.ts";
import { print, warn } from "./output.ts";
import { parseSince } from "./since.ts";
import { reportLines, reportRows } from "./view/report.ts";
import { Terminal, toJson } from "./view/terminal.ts";

const GROUPINGS = ["namespace", "template"] as const;

export default command({
  flags: {
    ...CLUSTER_FLAGS,
    "all-namespaces": ALL_NAMESPACES,
    by: { value: "WHAT", choices: GROUPINGS, help: "namespace or template (template, or namespace with -A)" },
    since: { value: "WHEN", default: "7d", help: "from that day's start in UTC, as in 30d or 2030-01-31" },
    "no-headers": { ...NO_HEADERS, help: "print all the rows of the first table, and nothing else" },
    html: HTML_OUTPUT,
    json: JSON_OUTPUT,
  },
  notes: "Exits 3 if the namespace has no history, and 4 if the API server will not say.",
  async run(flags): Promise<number> {
    checkOneFormat(flags);
    const asked = flags.by ?? (flags["all-namespaces"] ? "namespace" : "template");
    const by = GROUPINGS.find((each) => each === asked);
    if (!by) throw new UserError(`--by takes namespace or template, not "${clean(asked, 60)}"`);
    const sinceMs = Math.max(0, parseSince(flags.since, Date.now()));
    if (sinceMs > Date.now()) throw new UserError(`--since ${clean(flags.since, 60)} is in the future`);
    const report = await readReport(await openCluster(flags), by, sinceMs);
    warn(report.warnings);
    if (flags.html) {
      const { renderReportPage } = await import("./page/report-page.tsx");
      await savePage(flags.html, renderReportPage(report, Date.parse(report.period.to)));
    } else if (flags.json) print([toJson(report, 2)]);
    else print((flags["no-headers"] ? reportRows : reportLines)(report, Terminal.of()));
    return 0;
  },
});
