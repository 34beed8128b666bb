apiVersion: apps/v1
kind: Deployment
metadata:
  name: orchestra-worker
spec:
  # No `replicas`: autoscaler.yaml sets them, and each `apply` would undo that.
  selector:
    matchLabels: {app.kubernetes.io/name: orchestra, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: orchestra, app.kubernetes.io/component: worker}
    spec:
      # A worker exits when its calls in flight have ended, and the call of a model that thinks may take an hour.
      terminationGracePeriodSeconds: 3660
      shareProcessNamespace: true  # as process 1, it would ignore a SIGTERM that came while it started
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: orchestra:local
          args: [worker, --concurrency, "64"]
          env:
            - name: ORCHESTRA_REDIS_URL
              valueFrom:
                secretKeyRef: {name: orchestra, key: redis-url}
            - {name: ORCHESTRA_LOG_JSON, value: "1"}
            - {name: HF_HOME, value: /models}
            - {name: ORCHESTRA_PROVIDERS, value: /etc/orchestra/providers.yaml}
          envFrom:
            - secretRef: {name: orchestra-keys, optional: true}  # the providers' keys
          readinessProbe:
            exec:
              command: [orchestra, health, worker]
            periodSeconds: 20
            timeoutSeconds: 20
          livenessProbe:
            exec:
              command: [orchestra, health, worker, --liveness]  # passes while Redis is at fault
            initialDelaySeconds: 60
            periodSeconds: 60
            timeoutSeconds: 30
            failureThreshold: 3
            terminationGracePeriodSeconds: 30  # a frozen process will not drain
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /home/orchestra}
            - {name: models, mountPath: /models}
            - {name: tmp, mountPath: /tmp}
            - {name: providers, mountPath: /etc/orchestra, readOnly: true}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: models, emptyDir: {}}  # each pod downloads the embedder; a filled volume spares that
        - {name: tmp, emptyDir: {}}
        - name: providers
          configMap: {name: orchestra-providers}
