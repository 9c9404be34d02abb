apiVersion: apps/v1
kind: Deployment
metadata:
  name: notifier
spec:
  replicas: 2
  selector:
    matchLabels: { app: notifier }
  template:
    metadata:
      labels: { app: notifier }
    spec:
      containers:
        - name: tidemark
          image: tidemark
          args: [notifier]
          env:
            - name: TIDEMARK_SECRET
              valueFrom: { secretKeyRef: { name: tidemark, key: TIDEMARK_SECRET } }
            - name: TIDEMARK_ALLOW_WEBHOOKS
              valueFrom: { secretKeyRef: { name: tidemark, key: TIDEMARK_ALLOW_WEBHOOKS, optional: true } }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
