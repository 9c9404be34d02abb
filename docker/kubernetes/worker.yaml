# One for each agent. It has no `replicas`, so that applying it does not undo worker-scaling.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      # --drain-time, then 15 s to hand unfinished runs to another worker.
      terminationGracePeriodSeconds: 75
      # The pod's first process then reaps the processes that an agent leaves behind.
      shareProcessNamespace: true
      containers:
        - name: tidemark
          image: tidemark
          args:
            [worker, --agent, /opt/tidemark/dist/examples/approval.js, --concurrency, '16', --drain-time, 60s]
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: worker }
