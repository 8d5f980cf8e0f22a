import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../process.ts";
import { nodeIp, nodeName, serviceIp } from "./layout.ts";

const subjects = {
  api: "/CN=kube-apiserver",
  admin: "/O=system:masters/CN=admin",
  node: `/O=system:nodes/CN=system:node:${nodeName}`,
};

const openssl = (dir: string, ...args: string[]): Promise<string> =>
  run(["openssl", ...args], { cwd: join(dir, "pki") });

const newKey = (dir: string, name: string): Promise<string> =>
  openssl(dir, "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", `${name}.key`);

/** Writes `name`.key and `name`.crt, which the cluster's CA signs, into the cluster's pki folder. */
export async function issueCertificate(dir: string, name: string, subject: string, altNames: string): Promise<void> {
  await newKey(dir, name);
  await Bun.write(join(dir, "pki/extensions"), `subjectAltName=${altNames}\n`);
  await openssl(dir, "req", "-new", "-key", `${name}.key`, "-subj", subject, "-out", `${name}.csr`);
  await openssl(
    dir,
    ...["x509", "-req", "-in", `${name}.csr`, "-CA", "ca.crt", "-CAkey", "ca.key", "-CAcreateserial"],
    ...["-days", "30", "-extfile", "extensions", "-out", `${name}.crt`],
  );
}

export async function issueCertificates(dir: string): Promise<void> {
  await mkdir(join(dir, "pki"));
  await Promise.all(["ca", "tokens"].map((name) => newKey(dir, name)));
  await openssl(dir, "req", "-x509", "-key", "ca.key", "-subj", "/CN=test-cluster", "-days", "30", "-out", "ca.crt");
  const altNames = `IP:127.0.0.1,IP:${nodeIp},IP:${serviceIp},DNS:localhost,DNS:kubernetes.default.svc`;
  for (const [name, subject] of Object.entries(subjects)) await issueCertificate(dir, name, subject, altNames);
}

export function kubeconfig(dir: string, user: object, server = "https://127.0.0.1"): string {
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "test", cluster: { server, "certificate-authority": join(dir, "pki/ca.crt") } }],
    users: [{ name: "test", user }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    "current-context": "test",
  });
}
