import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cli } from "../journal/cli.ts";
import { serveApi } from "../mock-api.ts";
import { podUsage } from "./runs.ts";

const dir = mkdtempSync(join(tmpdir(), "stepwarden-usage-"));
const seen = [];
const annotations = { "stepwarden/usage": JSON.stringify(podUsage()) };

/** An API server with three pages of pods, and under other paths things that are mistaken for Prometheus. */
const server = await serveApi(dir, ({ url, headers }) => {
  const { pathname, searchParams } = new URL(url);
  seen.push({ pathname, query: searchParams.get("query"), ...headers.toJSON() });
  const page = Number(searchParams.get("continue"));
  const pods = { items: [{ metadata: { uid: `u${page}`, annotations } }], metadata: { continue: ["1", "2"][page] } };
  const answers = {
    "/api/v1/namespaces/paged/pods": () => Response.json(pods),
    "/api/v1/namespaces/paged/events": () => Response.json({ items: [] }),
    "/empty/api/v1/query": () => Response.json({ data: { result: [] }, warnings: ["a store is down"] }),
    "/locked/api/v1/query": () => new Response("", { status: 401 }),
    "/mimir/api/v1/query": () =>
      headers.get("x-scope-orgid")
        ? Response.json({ data: { result: [] } })
        : new Response("no org id\n", { status: 401 }),
    "/busy/api/v1/query": () => Response.json({ error: "too many samples" }, { status: 422 }),
    "/moved/api/v1/query": () => Response.redirect("/empty/api/v1/query"),
  };
  return answers[pathname]?.() ?? new Response("<html>", { status: pathname.includes("/paged/") ? 404 : 200 });
});
afterAll(() => {
  server.stop();
  rmSync(dir, { recursive: true });
});

const url = `https://127.0.0.1:${server.port}`;
const trusting = { NODE_EXTRA_CA_CERTS: join(dir, "pki/ca.crt") };
const usage = (args, env = {}) => cli(["usage", ...args], { env });

test("every page of pods is read, as metadata only", async () => {
  const { stdout } = await usage(["-n", "paged", "--json", "--kubeconfig", server.kubeconfig]);
  expect(JSON.parse(stdout).steps).toMatchObject([{ step: "load", runs: 3 }]);
  const lists = seen.filter(({ pathname }) => /paged.(pods|events)/.test(pathname));
  expect(lists.map(({ accept }) => accept.includes("PartialObjectMetadataList"))).toEqual([true, true, true, true]);
});

test("Prometheus gets the token and no name, and its warning is passed on", async () => {
  const env = { ...trusting, STEPWARDEN_PROMETHEUS_TOKEN: "s3cret\n" };
  const { code, stderr } = await usage(['x"} or up{a="', "-n", "ci", "--prometheus", `${url}/empty/`], env);
  expect(code).toBe(3);
  expect(stderr).toContain("Prometheus warns: a store is down");
  const request = seen.find(({ authorization }) => authorization === "Bearer s3cret");
  expect(request.query).toContain('{step_namespace="ci"}');
  expect(request.query).not.toContain("up{");
});

test("Mimir gets its tenant", async () => {
  const env = { ...trusting, STEPWARDEN_PROMETHEUS_TENANT: "data|ml" };
  expect(await usage(["-A", "--prometheus", `${url}/mimir`], env)).toMatchObject({ code: 0, stderr: "" });
  expect(seen.at(-1)["x-scope-orgid"]).toBe("data|ml");
});

test("a certificate that is not trusted is refused, whatever the environment says", async () => {
  const { code, stderr } = await usage(["-A", "--prometheus", `${url}/unseen`], { NODE_TLS_REJECT_UNAUTHORIZED: "0" });
  expect({ code, stderr }).toEqual({ code: 4, stderr: expect.stringContaining("certificate") });
  expect(seen.filter(({ pathname }) => pathname.includes("unseen"))).toEqual([]);
});

test.each([
  ["locked", "refuses access (401); check STEPWARDEN_PROMETHEUS_TOKEN"],
  ["mimir", "needs a tenant; put its ID in STEPWARDEN_PROMETHEUS_TENANT"],
  ["busy", "could not run a query: too many samples"],
  ["moved", "gave no query result (status 302)"],
  ["graph", "gave no query result (status 200)"],
])("the answer of /%s is explained", async (path, cause) => {
  const { code, stderr } = await usage(["-A", "--prometheus", `${url}/${path}`], trusting);
  expect({ code, stderr }).toEqual({ code: 4, stderr: expect.stringContaining(cause) });
});

test.each([
  ["give -n or -A, not both", ["-A", "-n", "ci"], {}],
  ["--since takes a duration", ["--since", "soon"], {}],
  ["--since takes a duration", ["-A", "--prometheus", url, "--since", "0s"], {}],
  ["--prometheus takes a URL", ["-A", "--prometheus", `127.0.0.1:${server.port}`], {}],
  ["takes no user or password", ["-A", "--prometheus", url.replace("//", "//me:s3cret@")], {}],
  ["is not a namespace's name", ["-n", 'a"b', "--prometheus", url], {}],
  ["must hold the tenant's ID alone", ["-A", "--prometheus", url], { STEPWARDEN_PROMETHEUS_TENANT: "a\nx: y" }],
  ["must hold the token alone", ["-A", "--prometheus", url], { STEPWARDEN_PROMETHEUS_TOKEN: "s3cret\nx: y" }],
])("bad input is refused: %s", async (cause, args, env) => {
  const { code, stderr } = await usage(args, env);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(cause) });
  expect(stderr).not.toContain("s3cret");
});
