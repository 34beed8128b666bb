apiVersion: apps/v1
kind: Deployment
metadata:
  name: orchestra-controller
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: orchestra, app.kubernetes.io/component: controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: orchestra, app.kubernetes.io/component: controller}
    spec:
      terminationGracePeriodSeconds: 30
      shareProcessNamespace: true  # as process 1, it would ignore a SIGTERM that came while it started
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: orchestra:local
          args: [controller]
          env:
            - name: ORCHESTRA_REDIS_URL
              valueFrom:
                secretKeyRef: {name: orchestra, key: redis-url}
            - {name: ORCHESTRA_LOG_JSON, value: "1"}
            - {name: HF_HOME, value: /models}
          readinessProbe:
            exec:
              command: [orchestra, health, controller]
            periodSeconds: 20
            timeoutSeconds: 20
          livenessProbe:
            exec:
              command: [orchestra, health, controller, --liveness]  # passes while Redis is at fault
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
      volumes:
        - {name: home, emptyDir: {}}
        - {name: models, emptyDir: {}}  # each pod downloads the embedder; a filled volume spares that
        - {name: tmp, emptyDir: {}}
