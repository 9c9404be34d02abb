# kubectl apply -k docker. docs/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tidemark

resources:
  - kubernetes/namespace.yaml
  - kubernetes/nats.yaml
  - kubernetes/postgres.yaml
  - kubernetes/edge.yaml
  - kubernetes/worker.yaml
  - kubernetes/projector.yaml
  - kubernetes/notifier.yaml
  # Needs KEDA and Prometheus. Without them, leave it out and give the worker a number of replicas.
  - kubernetes/worker-scaling.yaml

# What every role has in common.
patches:
  - path: kubernetes/role.patch.yaml
    target: { kind: Deployment }

images:
  - name: tidemark
    newName: registry.example.com/tidemark
    newTag: 0.1.0

configMapGenerator:
  - name: nats
    files: [nats.conf, tidemark.conf]

secretGenerator:
  - name: tidemark
    envs: [.env]
  - name: api-keys
    files: [api-keys.json]
