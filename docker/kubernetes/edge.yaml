apiVersion: apps/v1
kind: Deployment
metadata:
  name: edge
spec:
  replicas: 2
  selector:
    matchLabels: { app: edge }
  template:
    metadata:
      labels: { app: edge }
    spec:
      # The pause before the stop, then --drain-time, then 10 s to close.
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app: edge } }
      containers:
        - name: tidemark
          image: tidemark
          args: [edge, --host, 0.0.0.0, --port, '4100', --grpc-port, '4101', --drain-time, 20s]
          env:
            - name: TIDEMARK_PUBLIC_URL
              valueFrom: { secretKeyRef: { name: tidemark, key: PUBLIC_URL } }
            - { name: TIDEMARK_API_KEYS, value: /etc/tidemark/api-keys.json }
            - name: POSTGRES_PASSWORD
              valueFrom: { secretKeyRef: { name: tidemark, key: POSTGRES_PASSWORD } }
            - name: DATABASE_URL
              value: postgres://tidemark:$(POSTGRES_PASSWORD)@postgres:5432/tidemark
            - name: TIDEMARK_SECRET
              valueFrom: { secretKeyRef: { name: tidemark, key: TIDEMARK_SECRET } }
            - name: TIDEMARK_ALLOW_WEBHOOKS
              valueFrom: { secretKeyRef: { name: tidemark, key: TIDEMARK_ALLOW_WEBHOOKS, optional: true } }
          ports:
            - { name: http, containerPort: 4100 }
            - { name: grpc, containerPort: 4101 }
          # Requests keep arriving for a moment after a pod has left its Service.
          lifecycle:
            preStop: { sleep: { seconds: 5 } }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          volumeMounts:
            - { name: api-keys, mountPath: /etc/tidemark, readOnly: true }
      volumes:
        - { name: api-keys, secret: { secretName: api-keys } }
---
apiVersion: v1
kind: Service
metadata:
  name: edge
spec:
  selector: { app: edge }
  ports:
    - { name: http, port: 4100, targetPort: http, appProtocol: http }
    - { name: grpc, port: 4101, targetPort: grpc, appProtocol: kubernetes.io/h2c }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: edge
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: edge }
