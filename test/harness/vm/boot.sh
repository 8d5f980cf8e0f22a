#!/usr/bin/env bash
# Runs on the emulated node once systemd is up, from the disk that holds the cluster's keys, configuration and images.
set -euo pipefail
trap 'echo "boot.sh failed at line $LINENO"; systemctl poweroff --force' ERR
cd /mnt
source ./variables

busybox hostname "$node_name"
echo "127.0.0.1 localhost $node_name" >/etc/hosts
modprobe virtio_net
busybox ip address add "$node_ip/24" dev eth0
busybox ip link set eth0 up
busybox ip route add default via "$gateway_ip"
echo 1 >/proc/sys/net/ipv4/ip_forward
# The harness's shell. Only the cluster's network namespace has a link to this machine.
systemd-run --unit=shell busybox nc -ll -p "$shell_port" -e /bin/bash

install -D containerd.toml /etc/containerd/config.toml
install -D pods.conflist /etc/cni/net.d/pods.conflist
install -D kubelet.json /etc/kubernetes/kubelet.json
# Go hashes images with AVX2 where it can, which is slow when emulated. Fewer collections trade memory for CPU.
export GODEBUG=cpu.avx2=off GOGC=300
systemctl import-environment GODEBUG GOGC
systemctl start containerd
ctr --namespace=k8s.io images import --local images.tar

systemd-run --unit=kubelet /mnt/kubelet --housekeeping-interval=50s --node-ip="$node_ip" \
  --config=/etc/kubernetes/kubelet.json --kubeconfig=/mnt/kubeconfig
