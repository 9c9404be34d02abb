apiVersion: apps/v1
kind: Deployment
metadata:
  name: projector
spec:
  replicas: 2
  selector:
    matchLabels: { app: projector }
  template:
    metadata:
      labels: { app: projector }
    spec:
      containers:
        - name: tidemark
          image: tidemark
          args: [projector]
          env:
            - name: POSTGRES_PASSWORD
              valueFrom: { secretKeyRef: { name: tidemark, key: POSTGRES_PASSWORD } }
            - name: DATABASE_URL
              value: postgres://tidemark:$(POSTGRES_PASSWORD)@postgres:5432/tidemark
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
