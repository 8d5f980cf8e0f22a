apiVersion: v2
name: stepwarden
description: A per-node agent that says why a workflow step is stuck, and ends the pods that can never finish
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.23.0-0"
keywords: [argo-workflows, tekton, jobs, node-agent]
annotations:
  artifacthub.io/license: Apache-2.0
