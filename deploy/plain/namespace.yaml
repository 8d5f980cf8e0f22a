apiVersion: v1
kind: Namespace
metadata:
  name: stepwarden
  labels:
    # The baseline level forbids host mounts.
    pod-security.kubernetes.io/enforce: privileged
