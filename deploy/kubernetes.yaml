# Two replicas. They need a ConfigMap and a Secret, both called foureyes: see docs/install.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: foureyes
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: foureyes}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: foureyes}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "3000"
    spec:
      # Longer than the pause before stopping (5 s) plus server.drain (25 s).
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: foureyes}
      containers:
        - name: foureyes
          # Build deploy/Dockerfile, push it to your registry, and name it here.
          image: registry.example.com/foureyes:0.1.0
          envFrom:
            - secretRef: {name: foureyes}
          ports:
            - {name: http, containerPort: 3000}
          # The port opens only after the store has been migrated.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Gives the Service time to stop sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /var/lib/foureyes, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: foureyes}
        - name: tmp
          emptyDir: {}
---
# Needed for HTTP or the API, behind an Ingress that exposes /slack/events, /api/ and /mcp, and nothing else.
apiVersion: v1
kind: Service
metadata:
  name: foureyes
spec:
  selector: {app.kubernetes.io/name: foureyes}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: foureyes
spec:
  minAvailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: foureyes}
