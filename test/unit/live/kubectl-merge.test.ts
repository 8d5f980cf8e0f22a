import { afterAll, describe, expect, test } from "bun:test";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "yaml";
import { UserError } from "../../../agent/base/errors.ts";
import { PODS } from "../../../agent/base/resources.ts";
import { findAccess } from "../../../agent/kube/access.ts";
import { Api } from "../../../agent/kube/api.ts";
import { lacks, tool } from "../../harness/index.ts";
import { issueCertificates } from "../../harness/node/pki.ts";
import { VirtualClock } from "../virtual-clock.ts";

/** Each case gives kubectl and stepwarden the same files, and compares what a mock server gets from them. */

const skip = !Bun.which("openssl") || (await lacks("kubectl"));
const root = mkdtempSync(join(tmpdir(), "merge-"));
const pki = (name) => join(root, "pki", name);
const received = [];
const server = skip ? undefined : await serve();
const address = `https://127.0.0.1:${server?.address().port}`;
afterAll(() => {
  server?.close().closeAllConnections();
  rmSync(root, { recursive: true });
});

/** Each cluster is a path on this server. Bun.serve would join repeated headers. */
async function serve() {
  await issueCertificates(root);
  const [cert, key, ca] = ["api.crt", "api.key", "ca.crt"].map((name) => readFileSync(pki(name)));
  const tls = { cert, key, ca, requestCert: true, rejectUnauthorized: false };
  const mock = createServer(tls, ({ url, headersDistinct, socket }, response) => {
    const headers = Object.entries(headersDistinct).filter(([name]) => /^(authorization|impersonate-)/.test(name));
    const certificate = socket.getPeerCertificate()?.subject?.CN;
    const [, cluster, namespace] = /^\/(\w+)\/api\/v1\/namespaces\/([^/]+)\/pods/.exec(url) ?? [];
    if (cluster) received.push({ cluster, namespace, certificate, ...Object.fromEntries(headers) });
    const pods = { name: "pods", kind: "Pod", namespaced: true, verbs: ["list"] };
    const discovery = {
      api: { versions: ["v1"] },
      apis: { groups: [] },
      v1: { groupVersion: "v1", resources: [pods] },
    };
    const body = discovery[url.split("?")[0].split("/").at(-1)] ?? { apiVersion: "v1", kind: "PodList", items: [] };
    response.setHeader("content-type", "application/json").end(JSON.stringify(body));
  });
  await once(mock.listen(0, "127.0.0.1"), "listening");
  return mock;
}

/** A kubeconfig whose cluster, user and context are all called "x". What is sent shows which file it came from. */
const file = (id, { cluster = {}, user = { token: id }, ...rest } = {}) => ({
  "current-context": "x",
  clusters: [{ name: "x", cluster: { server: `${address}/${id}`, "certificate-authority": `${id}.crt`, ...cluster } }],
  users: [{ name: "x", user }],
  contexts: [{ name: "x", context: { cluster: "x", user: "x", namespace: id } }],
  ...rest,
});
const named = (name, context) => [{ name, context: { cluster: "x", user: "x", ...context } }];
const asUser = (user) => ({ a: file("a", { user }), b: file("b") });
const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "./login", interactiveMode: "Never" };
const CERTIFICATE = { "client-certificate": "admin.crt", "client-key": "admin.key" };
const SOMEONE = { token: "a", as: "ann", "as-groups": ["dev", "ops, night"] };
const JWT = `e30.${Buffer.from('{"exp":32503680000}').toString("base64url")}.c2ln`;
const OIDC = { "id-token": JWT, "client-id": "x", "idp-issuer-url": address };
const bearer = (token, more) => ({ authorization: [`Bearer ${token}`], ...more });
const REFUSED = "refused";

/** Each file gets a folder of its own, with a token, a plugin and certificates. */
function layOut({ a, b, list = "a/config:b/config" }) {
  const dir = mkdtempSync(join(root, "case-"));
  for (const [id, content] of Object.entries({ a, b })) {
    const write = (name, text) => writeFileSync(join(dir, id, name), text, { mode: 0o755 });
    mkdirSync(join(dir, id));
    if (content !== undefined) write("config", typeof content === "string" ? content : stringify(content));
    write("token", `file-${id}\n`);
    const credential = { apiVersion: exec.apiVersion, kind: "ExecCredential", status: { token: `plugin-${id}` } };
    write("login", `#!/bin/sh\necho '${JSON.stringify(credential)}'\n`);
    cpSync(pki("ca.crt"), join(dir, id, `${id}.crt`));
    for (const name of ["admin.crt", "admin.key"]) cpSync(pki(name), join(dir, id, name));
  }
  symlinkSync("../a/config", join(dir, "b/link"));
  return { dir, KUBECONFIG: list.replace(/[^:]+/g, (path) => join(dir, path)) };
}

async function fromKubectl({ dir, KUBECONFIG }, options) {
  const flags = Object.entries(options).flatMap(([name, values]) => [values].flat().map((one) => `--${name}=${one}`));
  // With no server in its files, kubectl would otherwise try localhost:8080.
  const env = { HOME: dir, KUBECONFIG, KUBERNETES_MASTER: `${address}/none` };
  const command = [await tool("kubectl"), "get", "pods", ...flags];
  await Bun.spawn(command, { env, stdio: ["ignore", "ignore", "ignore"] }).exited;
  return received.splice(0).find(({ cluster }) => cluster !== "none") ?? REFUSED;
}

async function fromStepwarden({ KUBECONFIG }, options) {
  try {
    const access = await findAccess(options, { KUBECONFIG });
    await access.credentials();
    const call = { verb: "list", resource: PODS, namespace: access.namespace ?? "default" };
    expect(await new Api(access, new VirtualClock()).send(call)).toMatchObject({ ok: true, body: { items: [] } });
    return received.pop();
  } catch (error) {
    if (error instanceof UserError) return REFUSED;
    throw error;
  }
}

describe.skipIf(skip)("as in kubectl", () => {
  const [a, b] = [file("a"), file("b")];
  const [ALL_A, ALL_B] = ["a", "b"].map((id) => bearer(id, { cluster: id, namespace: id }));
  test.each([
    ["the first file wins", { a, b }, ALL_A],
    ["in either order", { a, b, list: "b/config:a/config" }, ALL_B],
    ["a later user's token file is not used", { a, b: file("b", { user: { tokenFile: "token" } }) }, ALL_A],
    ["nor its plugin, certificate or groups", { a, b: file("b", { user: { exec, ...CERTIFICATE, as: "b" } }) }, ALL_A],
    ["nor its token, beside a certificate", asUser(CERTIFICATE), { certificate: "admin" }],
    ["a later cluster adds no field", { a, b: file("b", { cluster: { "tls-server-name": "x.invalid" } }) }, ALL_A],
    ["a later context adds no namespace", { a: { ...a, contexts: named("x") }, b }, { namespace: "default" }],
    ["a cluster with no server hides a later one", { a: { ...a, clusters: [{ name: "x" }] }, b }, REFUSED],
    ["a context with no cluster hides a later one", { a: { ...a, contexts: [{ name: "x" }] }, b }, REFUSED],
    ["a user can be in another file", { a: { ...a, users: null }, b }, bearer("b", { cluster: "a" })],
    ["and a cluster, with its own folder", { a: { ...a, clusters: [] }, b }, bearer("a", { cluster: "b" })],
    ["an empty current-context gives way", { a: { ...a, "current-context": "" }, b }, ALL_A],
    ["one that names nothing does not", { a: { ...a, "current-context": "z" }, b }, REFUSED],
    ["with none there is no default", { a: { ...a, "current-context": null } }, REFUSED],
    [
      "--context picks a later file's context, with the first file's user",
      { a, b: { ...b, contexts: named("z", { namespace: "z" }) }, options: { context: "z" } },
      { ...ALL_A, namespace: "z" },
    ],
    ["an empty --context is none", { a, options: { context: "" } }, ALL_A],
    ["missing files and empty entries are skipped", { b, list: ":a/config::b/config:b/config:" }, ALL_B],
    ["so is an empty file", { a: "", b }, ALL_B],
    ["and one with only a comment", { a: "# nothing\n", b }, ALL_B],
    ["no file at all is refused", {}, REFUSED],
    ["so is a folder", { b, list: "a:b/config" }, REFUSED],
    ["a broken later file", { a, b: "users: [" }, REFUSED],
    ["a file of another kind", { a, b: { apiVersion: "v1", kind: "Pod" } }, REFUSED],
    ["a field of the wrong type", asUser({ token: 5 }), REFUSED],
    ...["clusters", "users", "contexts"].map((list) => [
      `two ${list} of one name in one file`,
      { a: { ...a, [list]: [...a[list], ...a[list]] } },
      REFUSED,
    ]),
    ["only the first document counts", { a: `---\n${stringify(a)}---\n${stringify(b)}` }, ALL_A],
    ["--kubeconfig is not merged", { a, b: { ...b, users: [] }, kubeconfig: "b/absent" }, REFUSED],
    ["and comes first", { a, b, kubeconfig: "b/config" }, ALL_B],
    ["a token file is beside its own kubeconfig", asUser({ tokenFile: "token" }), bearer("file-a")],
    ["or beside the link to it", { a: file("b", { user: { tokenFile: "token" } }), list: "b/link" }, bearer("file-b")],
    ["so is a plugin", { a: { ...a, users: [] }, b: file("b", { user: { exec } }) }, bearer("plugin-b")],
    ["a token file comes before a token", asUser({ token: "a", tokenFile: "token" }), bearer("file-a")],
    ["unless it is missing", asUser({ token: "a", tokenFile: "absent" }), bearer("a")],
    ["a token comes before a plugin", asUser({ token: "a", exec }), bearer("a")],
    ["so does a certificate", asUser({ ...CERTIFICATE, exec }), { certificate: "admin" }],
    ["a password is sent", asUser({ username: "u", password: "p" }), { authorization: ["Basic dTpw"] }],
    ["but not beside a token", asUser({ username: "u", password: "p", token: "a" }), REFUSED],
    ["an OIDC token is sent", asUser({ "auth-provider": { name: "oidc", config: OIDC } }), bearer(JWT)],
    ["a certificate given twice", asUser({ ...CERTIFICATE, "client-certificate-data": "YQ==" }), REFUSED],
    ["one group is sent", asUser({ ...SOMEONE, "as-groups": ["dév"] }), { "impersonate-user": ["ann"] }],
    ["several are kept apart", asUser(SOMEONE), { "impersonate-group": ["dev", "ops, night"] }],
    [
      "with a UID and extra fields",
      asUser({ ...SOMEONE, as: "änn", "as-uid": "7", "as-user-extra": { "a.io/scope": ["x", "z"] } }),
      { "impersonate-uid": ["7"], "impersonate-extra-a.io%2fscope": ["x", "z"] },
    ],
    ["groups need a user", asUser({ ...SOMEONE, as: null }), REFUSED],
    ["so does --as-group", { a, options: { "as-group": ["qa"] } }, REFUSED],
    ["--as replaces the user", { ...asUser(SOMEONE), options: { as: "bob" } }, { "impersonate-user": ["bob"] }],
    [
      "--as-group replaces the groups",
      { ...asUser(SOMEONE), options: { "as-group": ["qa"] } },
      { "impersonate-group": ["qa"] },
    ],
    ["a name cannot add a header", { a, options: { as: "bob\r\nx: y" } }, REFUSED],
  ])("%s", async (_, { options = {}, kubeconfig, ...files }, expected) => {
    const laid = layOut(files);
    const all = kubeconfig ? { kubeconfig: join(laid.dir, kubeconfig) } : options;
    const theirs = await fromKubectl(laid, all);
    expect(theirs).toEqual(expected === REFUSED ? REFUSED : expect.objectContaining(expected));
    expect(await fromStepwarden(laid, all)).toEqual(theirs);
  });

  // kubectl asks for a password here.
  test.each([{}, null])("the empty user %j gets no later file's token", async (user) => {
    expect(await fromStepwarden(layOut(asUser(user)), {})).toEqual({ cluster: "a", namespace: "a" });
  });
});
