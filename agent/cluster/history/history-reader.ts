import type {
  Reach,
  RunRecord,
  RunSummary,
  TemplateRecord,
  TemplateSummary,
  TemplateTotals,
} from "../../../proto/history.ts";
import {
  FINISHED_LABEL,
  REACH_ANNOTATION,
  RUN_LABEL,
  RUN_RECORDS,
  SCHEDULE_LABEL,
  TEMPLATE_LABEL,
  TEMPLATE_RECORDS,
} from "../../../proto/history.ts";
import type { RunSample } from "../../../proto/run-samples.ts";
import { MINUTE, SECOND } from "../../base/clock.ts";
import { orUndefined } from "../../base/errors.ts";
import { toLabelValue } from "../../base/label-value.ts";
import { plural } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import type { RunObject } from "../../model/run.ts";
import type { Answer } from "../../runs/answer.ts";
import { readRecent } from "../../runs/compare/recent.ts";
import { joinReaches, readReach } from "../../runs/reach.ts";
import { sumDays, type TemplatePeriod } from "../../runs/report/build.ts";
import { readRecordedAnswer, readRunSummary } from "../../runs/run-record.ts";
import { readDaysSince, readTemplateSummary, readTemplateTotals } from "../../runs/template-totals.ts";
import { ClusterReader } from "../cluster-reader.ts";

export interface Recorded {
  summary: RunSummary;
  record: RunRecord;
}

/** A template's last runs. */
export interface Recent {
  template: string;
  samples: RunSample[];
}

/** The recorded runs that a name stands for. */
export interface NamedRuns {
  /** Each of them has all the labels of one of these. */
  selectors: string[][];
  isMeant(summary: RunSummary): boolean;
  templates: string[];
  /** When the latest run of the template of this name ended, by its totals. */
  lastRunAt?: string;
}

/** A list cannot be sorted, so the latest records are found in ever longer periods. */
const PERIODS_MS = [10, 60, 360, 2000, 10_000, Infinity].map((minutes) => minutes * MINUTE);

/** Reads what the recorder has written. Without a recorder, it finds nothing. */
export class HistoryReader {
  /** Its own, so that a refusal here is not taken for one of pods or runs. */
  private readonly cluster: ClusterReader;
  private readonly unreadable = new Set<string>();

  constructor({ api, namespace, engines }: ClusterReader) {
    this.cluster = new ClusterReader(api, namespace, engines);
  }

  get warnings(): string[] {
    const [refusal] = this.cluster.refusals.values();
    const { size } = this.unreadable;
    return [
      ...(refusal ? [`history cannot be read: ${refusal.message}`] : []),
      ...(size > 0 ? [`left out ${plural(size, "record")} that a later release wrote, or that cannot be read`] : []),
    ];
  }

  /** The records that have all these labels. The one that finished last comes first. */
  async find(...terms: string[]): Promise<Recorded[]> {
    const options = { labelSelector: terms.join(), fromCache: true };
    const found = await this.cluster.list(RUN_RECORDS, options, (record: RunRecord) => {
      const summary = readRunSummary(record);
      if (!summary) this.unreadable.add(record.metadata.name);
      return summary && { summary, record };
    });
    return found.sort((a, b) => Date.parse(b.summary.finishedAt) - Date.parse(a.summary.finishedAt));
  }

  /** The records of the runs of this name, and of those that may have had such a pod: engines name a pod after its run. */
  findByRunOrPod(name: string): Promise<Recorded[]> {
    const stems = [...name.matchAll(/(?<=\w)(-|$)/g)].map(({ index }) => toLabelValue(name.slice(0, index)));
    return stems.length > 0 ? this.find(`${RUN_LABEL} in (${stems.join()})`) : Promise.resolve([]);
  }

  /** Returns nothing for one that is damaged, and then warns of it. */
  readAnswer(record: RunRecord): Answer | undefined {
    const answer = readRecordedAnswer(record);
    if (!answer) this.unreadable.add(record.metadata.name);
    return answer;
  }

  /** A name may be a template's, a schedule's, or another that a template's runs are known by. */
  async resolveName(name: string): Promise<NamedRuns> {
    const list = (labelSelector?: string): Promise<TemplateSummary[]> =>
      this.cluster.list(TEMPLATE_RECORDS, { labelSelector, fromCache: true }, readTemplateSummary);
    const [own] = await list(withLabel(TEMPLATE_LABEL, name));
    const others = own ? [] : (await list()).filter(({ aliases }) => aliases.includes(name));
    const templates = [name, ...others.map(({ template }) => template)];
    return {
      selectors: [[`${TEMPLATE_LABEL} in (${templates.map(toLabelValue).join()})`], [withLabel(SCHEDULE_LABEL, name)]],
      isMeant: ({ template, schedule, aliases = [] }) => [template, schedule, ...aliases].includes(name),
      templates,
      lastRunAt: own?.lastRunAt,
    };
  }

  /** As `find`, but it goes back only until it has enough of those that are meant. It then has all that ended after `fromMs`. */
  async findLatest(
    terms: string[],
    isEnough: (found: Recorded[], fromMs: number) => boolean,
    isMeant: (summary: RunSummary) => boolean = () => true,
  ): Promise<Recorded[]> {
    const found: Recorded[] = [];
    let before: string[] = [];
    for (const periodMs of PERIODS_MS) {
      const from = Math.max(0, Math.floor((this.cluster.api.serverTime - periodMs) / SECOND));
      const period = await this.find(...terms, ...before, `${FINISHED_LABEL}>${from}`);
      found.push(...period.filter(({ summary }) => isMeant(summary)));
      if (isEnough(found, from * SECOND) || this.cluster.refusals.size > 0 || this.cluster.absent.size > 0) break;
      before = [`${FINISHED_LABEL}<${from + 1}`];
    }
    return found;
  }

  /** A schedule can name its runs' template in an annotation that they do not have, so its name is tried too. */
  async readRecent(template: string, schedule?: string): Promise<Recent | undefined> {
    const list = (
      labelSelector: string | undefined,
      isMeant: (summary: TemplateSummary) => boolean,
    ): Promise<Recent[]> =>
      this.cluster.list(TEMPLATE_RECORDS, { labelSelector, fromCache: true }, (record: TemplateRecord) => {
        const summary = readTemplateSummary(record);
        return summary && isMeant(summary) ? { template: summary.template, samples: readRecent(record) } : undefined;
      });
    const [own] = await list(withLabel(TEMPLATE_LABEL, template), () => true);
    if (own || template !== schedule || this.cluster.absent.size + this.cluster.refusals.size > 0) return own;
    const [other, ...further] = await list(undefined, ({ aliases }) => aliases.includes(schedule));
    return further.length === 0 ? other : undefined;
  }

  /** Hands over each TemplateRecord as it arrives, and resolves to how far they reach together. */
  async eachTemplate(
    take: (namespace: string, summary: TemplateSummary, totals: TemplateTotals) => void,
  ): Promise<Reach | undefined> {
    const reaches = await this.cluster.list(TEMPLATE_RECORDS, { fromCache: true }, (record: TemplateRecord) => {
      const summary = readTemplateSummary(record);
      const totals = summary && readTemplateTotals(record);
      if (totals) take(record.metadata.namespace, summary, totals);
      else this.unreadable.add(record.metadata.name);
      return readReach(record.metadata.annotations?.[REACH_ANNOTATION]);
    });
    return joinReaches(reaches, reaches);
  }

  /** Each template's days since then, added up. */
  sumTemplates(sinceMs: number): Promise<TemplatePeriod[]> {
    return this.cluster.list(TEMPLATE_RECORDS, { fromCache: true }, (record: TemplateRecord) => {
      const { namespace, name, annotations } = record.metadata;
      const summary = readTemplateSummary(record);
      const days = summary && ((msOf(summary.lastRunAt) ?? 0) < sinceMs ? [] : readDaysSince(record, sinceMs));
      const sums = days && orUndefined(() => sumDays(days));
      if (!sums) this.unreadable.add(`${namespace}/${name}`);
      const reach = readReach(annotations?.[REACH_ANNOTATION]);
      return sums && { namespace, template: summary.template, ...sums, reach };
    });
  }

  /** How far the history of these templates, or of all, is complete. Absent where nothing was ever recorded. */
  async reach(templates?: Promise<string[]>): Promise<Reach | undefined> {
    const options = { metadataOnly: true, fromCache: true };
    const all = await this.cluster.list(TEMPLATE_RECORDS, options, ({ metadata }: RunObject) => {
      const reach = readReach(metadata?.annotations?.[REACH_ANNOTATION]);
      return reach && { reach, template: metadata?.labels?.[TEMPLATE_LABEL] };
    });
    const wanted = (await templates)?.map(toLabelValue);
    const own = all.filter(({ template = "" }) => wanted?.includes(template));
    return joinReaches(
      all.map(({ reach }) => reach),
      (own.length > 0 ? own : all).map(({ reach }) => reach),
    );
  }
}

export function withLabel(label: string, text: string): string {
  return `${label}=${toLabelValue(text)}`;
}
