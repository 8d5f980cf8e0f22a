import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../process.ts";
import { nodeIp, nodeName, serviceIp } from "./layout.ts";

const subjects = {
  api: "/CN=kube-apiserver",
  admin: "/O=system:masters/CN=admin",
  node: `/O=system:nodes/CN=system:node:${nodeName}`,
};

export async function issueCertificates(dir: string): Promise<void> {
  const cwd = join(dir, "pki");
  await mkdir(cwd);
  const openssl = (...args: string[]): Promise<string> => run(["openssl", ...args], { cwd });
  const newKey = (name: string): Promise<string> =>
    openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", `${name}.key`);
  await Promise.all(["ca", "tokens", ...Object.keys(subjects)].map(newKey));
  await openssl("req", "-x509", "-key", "ca.key", "-subj", "/CN=test-cluster", "-days", "30", "-out", "ca.crt");
  const names = `IP:127.0.0.1,IP:${nodeIp},IP:${serviceIp},DNS:localhost,DNS:kubernetes.default.svc`;
  await Bun.write(join(cwd, "extensions"), `subjectAltName=${names}\n`);
  for (const [name, subject] of Object.entries(subjects)) {
    await openssl("req", "-new", "-key", `${name}.key`, "-subj", subject, "-out", `${name}.csr`);
    await openssl(
      ...["x509", "-req", "-in", `${name}.csr`, "-CA", "ca.crt", "-CAkey", "ca.key", "-CAcreateserial"],
      ...["-days", "30", "-extfile", "extensions", "-out", `${name}.crt`],
    );
  }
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
