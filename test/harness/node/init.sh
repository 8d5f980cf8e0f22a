#!/usr/bin/env bash
# Process 1 of the node, run in the cluster's folder. When it ends, the kernel ends every other process of the
# node and drops its mounts.
set -euo pipefail
node_name=$1 node_ip=$2 service_ip=$3

busybox hostname "$node_name"
busybox ip link set lo up
# With the Service's address on the node itself, pods reach the API server without kube-proxy.
busybox ip address add "$service_ip/32" dev lo
busybox ip link add node0 type bridge
# Without a fixed address the bridge borrows a pod's, and changes it when that pod goes.
busybox ip link set node0 address 02:00:00:00:00:01
busybox ip address add "$node_ip/22" dev node0
busybox ip link set node0 up
busybox ip route add default dev node0

unified=false
[[ -e /sys/fs/cgroup/cgroup.controllers ]] && unified=true
umount --recursive --lazy /sys
mount -t sysfs sysfs /sys
if $unified; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  # Only a cgroup with no process of its own hands controllers down. `unshare` shows as 0 from in here, so the
  # keeper moves both of us.
  until [[ -z $(</sys/fs/cgroup/cgroup.procs) ]]; do touch vacate && sleep 0.1; done
  for controller in $(</sys/fs/cgroup/cgroup.controllers); do
    echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control
  done
else
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [[ -n $controllers ]] || continue
    folder=${controllers#name=}
    [[ $folder == "$controllers" ]] || controllers=none,$controllers
    mkdir "/sys/fs/cgroup/$folder"
    mount -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/$folder"
    if [[ $folder == *,* ]]; then
      for alias in ${folder//,/ }; do ln -s "$folder" "/sys/fs/cgroup/$alias"; done
    fi
  done </proc/self/cgroup
fi

mount -t tmpfs tmpfs /run

# The kubelet insists on these values and would set them for the whole machine. It gets plain files instead.
shadow() {
  [[ -e /proc/sys/$1 ]] || return 0
  echo "$2" >"/run/${1//\//.}"
  mount --bind "/run/${1//\//.}" "/proc/sys/$1"
}
shadow kernel/keys/root_maxbytes 25000000
shadow kernel/keys/root_maxkeys 1000000
shadow kernel/panic 10
shadow kernel/panic_on_oops 1
shadow vm/overcommit_memory 1
shadow vm/panic_on_oom 0

mkdir -p var/lib/containerd var/log
mount --bind var/lib /var/lib
mount --bind var/log /var/log
# containerd syncs its database several times for each container.
mount -t tmpfs tmpfs /var/lib/containerd
mount --make-rshared /

touch isolated
# While it waits, bash also reaps the orphans that the kernel hands to process 1.
sleep infinity &
wait
