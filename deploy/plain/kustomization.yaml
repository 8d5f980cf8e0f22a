# Do not set `namespace`, `namePrefix` or `nameSuffix` over this base. The admission policies name the agent's
# service account inside an expression, which Kustomize leaves as it is, so the agent would refuse to start.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - stepwarden.yaml
