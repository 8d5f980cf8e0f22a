/** `warn`: the agent works, with less. `fail`: it cannot do its job. */
export interface Check {
  name: string;
  status: "ok" | "warn" | "fail";
  detail: string;
  lost?: string;
  mend?: string;
}

export function ok(name: string, detail: string): Check {
  return { name, status: "ok", detail };
}

export function warning(name: string, detail: string, lost: string, mend: string): Check {
  return { name, status: "warn", detail, lost, mend };
}

export function failure(name: string, detail: string, lost: string, mend: string): Check {
  return { name, status: "fail", detail, lost, mend };
}
