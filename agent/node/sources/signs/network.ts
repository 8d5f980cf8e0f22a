import { readText } from "../cgroups/counter.ts";
import { readTable } from "./table.ts";

/** In the table's hexadecimal. */
const FIRST_EPHEMERAL_PORT = "8000";
const [ESTABLISHED, SYN_SENT, LISTEN] = ["01", "02", "0A"];
const ADDRESS = /^(?:[\dA-F]{8}|[\dA-F]{32}):[\dA-F]{4}$/;

/** The counters of a pod's network namespace, loopback included. */
export interface Traffic {
  bytes: number;
  /** TCP segments that it has received, without those of connections that were refused. */
  segments: number;
  /** Its connections are as they were while this is. Their table is costly, since the kernel walks the whole node's. */
  signature: string;
}

export interface Connection {
  /** The other end, as in `10.0.3.4:5432`. */
  peer: string;
  localPort: string;
  userId: number;
  /** The other end has not answered the request to connect, or has left data unacknowledged for several tries. */
  isUnanswered: boolean;
}

/** `dir` is the `net` folder of one of the pod's processes. */
export function readTraffic(dir: string): Traffic | undefined {
  const [names, values] =
    readText(`${dir}/snmp`)
      ?.match(/^Tcp: .*/gm)
      ?.map((line) => line.split(" ")) ?? [];
  const devices = readText(`${dir}/dev`);
  if (!names || !values || !devices) return undefined;
  const tcp = (name: string): number => Number(values[names.indexOf(name)]) || 0;
  const counts = [...devices.matchAll(/^ *\S+: *(\d{1,20})(?: +\d+){7} +(\d{1,20})/gm)];
  return {
    bytes: counts.reduce((sum, [, received, sent]) => sum + Number(received) + Number(sent), 0),
    segments: tcp("InSegs") - 2 * tcp("AttemptFails"),
    signature: ["CurrEstab", "ActiveOpens", "AttemptFails", "RetransSegs"].map(tcp).join(),
  };
}

/** The TCP connections that the pod has made. Those that it has accepted are left out. */
export function readConnections(dir: string): Connection[] {
  const sockets = ["tcp", "tcp6"].flatMap((name) =>
    readSockets(`${dir}/${name}`).map(([, local = "", remote = "", state, , , retries = "", userId]) => ({
      ...{ remote, state, localPort: local.slice(-4), userId: Number(userId) },
      isUnanswered: state === SYN_SENT || Number.parseInt(retries, 16) >= 3,
    })),
  );
  const served = new Set(sockets.flatMap(({ state, localPort }) => (state === LISTEN ? localPort : [])));
  // A server may have closed the socket that it listened on.
  const isAccepted = (localPort: string, remote: string): boolean =>
    served.has(localPort) || (localPort < FIRST_EPHEMERAL_PORT && remote.slice(-4) >= FIRST_EPHEMERAL_PORT);
  return sockets
    .filter(({ remote }) => ADDRESS.test(remote))
    .filter(
      ({ state, localPort, remote }) => state === SYN_SENT || (state === ESTABLISHED && !isAccepted(localPort, remote)),
    )
    .map(({ remote, state: _, ...rest }) => ({ peer: toPeer(remote), ...rest }));
}

function readSockets(file: string): string[][] {
  const [, ...rows] = readTable(file);
  return rows.map((row) => row.trim().split(/ +/));
}

/** The kernel prints an address as 32-bit words in the machine's order, which is little-endian on amd64 and arm64. */
function toPeer(text: string): string {
  const [hex = "", portHex = ""] = text.split(":");
  const bytes = Buffer.from(hex.replace(/^0{16}FFFF0000/, ""), "hex").swap32();
  const port = Number.parseInt(portHex, 16);
  if (bytes.length === 4) return `${bytes.join(".")}:${port}`;
  const address = bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:");
  return `${new URL(`tcp://[${address}]`).host}:${port}`;
}
