import { nodeIp } from "../../../harness/node/layout.ts";

/** Stands in for S3, a web server and a private registry, in the node's network. It prints its port. */

const error = (status: number, code: string, message: string) =>
  new Response(`<Error><Code>${code}</Code><Message>${message}</Message></Error>`, { status });

async function answer(request: Request) {
  const { pathname, searchParams } = new URL(request.url);
  const [, bucket, key] = pathname.split("/");
  await request.arrayBuffer();
  if (bucket === "v2") return new Response("", { status: 401, headers: { "www-authenticate": 'Basic realm="team"' } });
  if (bucket === "locked") return error(403, "AccessDenied", "Access Denied.");
  if (bucket !== "data") return error(404, "NoSuchBucket", "The specified bucket does not exist");
  if (searchParams.has("prefix")) return new Response("<ListBucketResult><Name>data</Name></ListBucketResult>");
  const headers = { etag: '"0"', "last-modified": new Date(0).toUTCString() };
  if (request.method === "PUT" || key === "present") return new Response("a,b\n", { headers });
  return error(404, "NoSuchKey", "The specified key does not exist.");
}

console.log(Bun.serve({ hostname: nodeIp, port: 0, fetch: answer }).port);
