// Runs on the node and passes TCP from a loopback port, which it prints, to a Unix socket that a test serves.
import { type AddressInfo, connect, createServer } from "node:net";

const server = createServer((client) => {
  const upstream = connect(process.argv[2] as string);
  client.pipe(upstream).pipe(client);
  client.on("error", () => upstream.destroy());
  upstream.on("error", () => client.destroy());
});
server.listen(0, "127.0.0.1", () => console.log((server.address() as AddressInfo).port));
