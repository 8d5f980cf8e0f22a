// Runs on the node. It copies a namespace's objects inside etcd, since the API server would take an hour to create as many.

/** In the name of each run to copy. A copy's number takes its place, and protobuf needs the length to stay. */
export const SEED_MARK = "xxxxxx";
const NAMESPACES = 10;
const MOST_WRITES = 64;
/** Otherwise this script and etcd would take turns on one core. */
const IN_FLIGHT = 4;
const UID = /[0-9a-f]{6}(?=[0-9a-f]{2}(-[0-9a-f]{4}){3}-[0-9a-f]{12})/g;

async function call(path: string, body: object) {
  const response = await fetch(`http://127.0.0.1:2379/v3/kv/${path}`, { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`etcd refuses: ${await response.text()}`);
  return response.json();
}

if (import.meta.main) {
  const { namespace, resources, from, to } = JSON.parse(process.argv[2] as string);
  for (const resource of resources) {
    const folder = `/registry/${resource}/${namespace}`;
    const { kvs } = await call("range", { key: btoa(`${folder}/`), range_end: btoa(`${folder}0`) });
    const writes: object[] = [];
    const sent: Promise<unknown>[] = [];
    for (let number = from; number < to; number++) {
      const mark = String(number).padStart(SEED_MARK.length, "0");
      const place = `${number % NAMESPACES}${namespace.slice(1)}`;
      const rename = (bytes: string) =>
        btoa(atob(bytes).replaceAll(SEED_MARK, mark).replaceAll(namespace, place).replace(UID, mark));
      for (const { key, value } of kvs) writes.push({ requestPut: { key: rename(key), value: rename(value) } });
      while (writes.length >= (number === to - 1 ? 1 : MOST_WRITES))
        if (sent.push(call("txn", { success: writes.splice(0, MOST_WRITES) })) > IN_FLIGHT) await sent.shift();
    }
    await Promise.all(sent);
  }
}
