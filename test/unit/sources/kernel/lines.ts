/** The kernel's lines about OOM kills, as /dev/kmsg gives them. */

export const SIZES = "total-vm:90000kB, anon-rss:30000kB, file-rss:2000kB, shmem-rss:768kB";
export const RSS_BYTES = 32768 * 1024;

export const invoked = (name = "python") =>
  `${name} invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=999`;

export function summary(cgroup: string, limit: string | undefined, name = "python", pid = 41) {
  const [constraint, source] = limit ? ["MEMCG", `oom_memcg=${limit}`] : ["NONE", "global_oom"];
  const place = "nodemask=(null),cpuset=elsewhere,mems_allowed=0,2-3";
  return `oom-kill:constraint=CONSTRAINT_${constraint},${place},${source},task_memcg=${cgroup},task=${name},pid=${pid},uid=0`;
}

export const killed = (name = "python", pid = 41, why = "Memory cgroup out of memory") =>
  `${why}: Killed process ${pid} (${name}) ${SIZES}, UID:0 pgtables:140kB oom_score_adj:999`;
