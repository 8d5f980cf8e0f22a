import alerts from "../../../deploy/chart/files/alerts.yaml";
import dashboard from "../../../deploy/chart/files/dashboard.json";
import type { Json } from "../../harness/index.ts";

export const panelQueries: string[] = dashboard.panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr));
export const alertQueries: string[] = alerts.groups.flatMap(({ rules }: Json) => rules.map(({ expr }: Json) => expr));
