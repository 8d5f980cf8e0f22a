import { type Route, RUN_EVENTS } from "../../proto/notify.ts";
import { UserError } from "../base/errors.ts";
import type { ConfigFile } from "./schema.ts";

/** Makes the checks that involve several keys. The chart makes the same. */
export function resolveRoutes({ notify, history }: ConfigFile): Route[] {
  if (notify.length > 0 && !history.enabled)
    throw new UserError('"notify" needs the recorder, which history.enabled: false leaves out');
  return notify.map(({ namespaces = ["*"], on = [...RUN_EVENTS], slack, webhook }, index) => {
    if ([slack?.secret, webhook?.url, webhook?.secret].filter(Boolean).length !== 1 || (slack && webhook))
      throw new UserError(`"notify.${index}" needs exactly one of slack.secret, webhook.url and webhook.secret`);
    if (on.every((event) => event === "recovered"))
      throw new UserError(`"notify.${index}.on" needs failed or stuck too, since recovered only follows one of those`);
    return { namespaces, on, receiver: slack ? { format: "slack", ...slack } : { format: "webhook", ...webhook } };
  });
}
