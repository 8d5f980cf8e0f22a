import { NPD, startNpd } from "./npd.ts";
import { attend, launch, type Section } from "./section.ts";
import { memoryMiB, millicores } from "./usage.ts";

export const idle: Section = async (t, show) => {
  const npd = await startNpd(t);
  const { agent, pid } = await launch(t);
  await agent.metrics();
  const probes = attend(t);
  await Bun.sleep(10_000);
  const cpu = millicores(pid);
  await Bun.sleep(30_000);
  const peer = npd ? { name: NPD, value: memoryMiB(npd) } : undefined;
  const target = peer ? 0.9 * peer.value : 55;
  show({ measure: "Resident memory, idle", value: memoryMiB(pid), unit: "MiB", target, peer });
  const own = npd ? { name: NPD, value: memoryMiB(npd, "RssAnon") } : undefined;
  show({ measure: "  of which not backed by a file", value: memoryMiB(pid, "RssAnon"), unit: "MiB", peer: own });
  show({ measure: "CPU, idle", value: cpu(), unit: "millicores" });
  show(probes());
};
