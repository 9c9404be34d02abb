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
        # Several processes report the same backlog, hence max.
        query: max(tidemark_backlog{agent="approval"})
        # Turns for each worker: three quarters of its --concurrency.
        threshold: '12'
