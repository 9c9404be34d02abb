apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: { name: worker }
  minReplicaCount: 2
  maxReplicaCount: 20
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A worker that is removed hands its long runs over, so a short lull should not remove one.
        scaleDown: { stabilizationWindowSeconds: 300 }
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        # Turns that wait for a worker, which every edge reports, and turns that run. Not tidemark_backlog: it also
        # counts tasks that wait for an answer under a waitDeadline, and those need no worker.
        query: >-
          max(tidemark_waiting_turns{agent="approval"})
          + (sum(tidemark_running_tasks{agent="approval"}) or vector(0))
        # With no edge to report, keep the workers that there are.
        ignoreNullValues: 'false'
        # Turns for each worker: three quarters of its --concurrency.
        threshold: '12'
