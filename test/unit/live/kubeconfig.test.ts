import { afterAll, expect, test } from "bun:test";
import { generateKeyPairSync } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { findAccess } from "../../../agent/kube/access.ts";
import { issueCertificates } from "../../harness/node/pki.ts";

const dir = mkdtempSync(join(tmpdir(), "kubeconfig-"));
afterAll(() => rmSync(dir, { recursive: true }));

function write(name, text) {
  writeFileSync(join(dir, name), text);
  return join(dir, name);
}

const kubeconfig = (file, name, { cluster = {}, user = { token: "t" } } = {}) =>
  write(
    file,
    JSON.stringify({
      "current-context": name,
      clusters: [{ name, cluster: { server: `https://${file}.invalid/`, ...cluster } }],
      users: [{ name, user }],
      contexts: [{ name, context: { cluster: name, user: name, namespace: file } }],
    }),
  );

test("of several files the first to name a thing wins, and one that is missing is passed over", async () => {
  const KUBECONFIG = [join(dir, "absent"), kubeconfig("a", "x"), kubeconfig("b", "x"), kubeconfig("c", "y")].join(":");
  expect(await findAccess({}, { KUBECONFIG })).toMatchObject({ server: "https://a.invalid", namespace: "a" });
  expect(await findAccess({ context: "y" }, { KUBECONFIG })).toMatchObject({ server: "https://c.invalid" });
  await expect(findAccess({ context: "z" }, { KUBECONFIG })).rejects.toThrow(/no context "z".*"y"/);
});

test("a token file is found beside the kubeconfig, and read afresh", async () => {
  const access = await findAccess({ kubeconfig: kubeconfig("d", "x", { user: { tokenFile: "token" } }) }, {});
  for (const token of ["one", "two"]) {
    write("token", `${token}\n`);
    expect((await access.credentials()).headers).toEqual({ authorization: `Bearer ${token}` });
  }
});

test("a kubeconfig that turns off TLS verification is refused", async () => {
  const path = kubeconfig("e", "x", { cluster: { "insecure-skip-tls-verify": true } });
  await expect(findAccess({ kubeconfig: path }, {})).rejects.toThrow("insecure-skip-tls-verify");
});

test("a broken kubeconfig is named, and not quoted", async () => {
  const path = write("f", "users:\n- user: {token: hunter2hunter2\n  name: [");
  const error = await findAccess({ kubeconfig: path }, {}).catch((thrown) => thrown);
  expect(error.message).toStartWith(`the kubeconfig ${path} cannot be read`);
  expect(error.message).not.toContain("hunter2");
});

test("nor is a value of the wrong type", async () => {
  const path = kubeconfig("f", "x", { user: { exec: "hunter2" } });
  const error = await findAccess({ kubeconfig: path }, {}).catch((thrown) => thrown);
  expect(error.message).toEndWith("cannot be read: users.0.user.exec must be Object");
});

test("a password in the server's address is refused, since the address is logged", async () => {
  const path = kubeconfig("g", "x", { cluster: { server: "https://me:hunter2@g.invalid" } });
  const error = await findAccess({ kubeconfig: path }, {}).catch((thrown) => thrown);
  expect(error.message).toContain("credentials in the server's address");
  expect(error.message).not.toContain("hunter2");
});

test.each(["h.invalid:6443", "127.0.0.1:6443", "http://h.invalid", "ftp://h.invalid"])(
  "the server %s is refused for want of https",
  async (server) => {
    const path = kubeconfig("h", "x", { cluster: { server } });
    await expect(findAccess({ kubeconfig: path }, {})).rejects.toThrow("https://HOST");
  },
);

const [pem] = rootCertificates;
const certificate = write("good.crt", `# A bundle may have comments.\n${pem}\n`);
const torn = write("torn.crt", pem.slice(0, 200));
const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
const strangersKey = write("other.key", privateKey.export({ type: "sec1", format: "pem" }));
const credentialsOf = async (parts) =>
  (await findAccess({ kubeconfig: kubeconfig("i", "x", parts) }, {})).credentials();

test.each([
  ["certificate-authority holds no usable PEM", { cluster: { "certificate-authority": torn } }],
  ["client-certificate holds no usable PEM", { user: { "client-certificate": torn, "client-key": strangersKey } }],
  ["client-key holds no usable PEM", { user: { "client-certificate": certificate, "client-key": certificate } }],
  ["client-key is missing", { user: { "client-certificate": certificate } }],
  ["is not that of client-certificate", { user: { "client-certificate": certificate, "client-key": strangersKey } }],
  ["the token is not one line", { user: { token: "half\nhalf" } }],
])("credentials that could never work are refused: %s", async (cause, parts) => {
  await expect(credentialsOf(parts)).rejects.toThrow(cause);
});

test("a sound authority is passed on", async () => {
  expect((await credentialsOf({ cluster: { "certificate-authority": certificate } })).tls.ca).toContain(pem);
});

test.skipIf(!Bun.which("openssl"))("so is a client certificate with its own key", async () => {
  await issueCertificates(dir);
  const { tls } = await credentialsOf({
    user: { "client-certificate": "pki/admin.crt", "client-key": "pki/admin.key" },
  });
  expect(tls).toMatchObject({ cert: expect.stringContaining("CERTIFICATE"), key: expect.stringContaining("KEY") });
});
