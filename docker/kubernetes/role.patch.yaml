apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-role
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  template:
    metadata:
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '9464'
    spec:
      automountServiceAccountToken: false
      # Service links are variables named after Services, such as NATS_PORT, and could be taken for settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tidemark
          env:
            - name: NATS_PASSWORD
              valueFrom: { secretKeyRef: { name: tidemark, key: NATS_PASSWORD } }
            - name: NATS_URL
              value: nats://tidemark:$(NATS_PASSWORD)@nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
            - { name: TIDEMARK_REPLICAS, value: '3' }
            - { name: TIDEMARK_OPS_HOST, value: 0.0.0.0 }
            - { name: TIDEMARK_OPS_PORT, value: '9464' }
          ports:
            - { name: ops, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: ops }
            periodSeconds: 1
            failureThreshold: 60
          # Liveness ignores the stores: a restart would not bring one back.
          livenessProbe:
            httpGet: { path: /healthz, port: ops }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: ops }
            periodSeconds: 5
            timeoutSeconds: 4
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
