apiVersion: apps/v1
kind: Deployment
metadata:
  name: orchestra-dashboard
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: orchestra, app.kubernetes.io/component: dashboard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: orchestra, app.kubernetes.io/component: dashboard}
    spec:
      terminationGracePeriodSeconds: 10
      shareProcessNamespace: true  # as process 1, it would ignore a SIGTERM that came while it started
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dashboard
          image: orchestra:local
          args: [flower, --address, 0.0.0.0, --port, "5555"]
          env:
            - name: ORCHESTRA_REDIS_URL
              valueFrom:
                secretKeyRef: {name: orchestra, key: redis-url}
            - {name: ORCHESTRA_LOG_JSON, value: "1"}
            - name: ORCHESTRA_FLOWER_LOGIN
              valueFrom:
                secretKeyRef: {name: orchestra, key: dashboard-login}
          ports:
            - {name: http, containerPort: 5555}
          # /healthcheck needs neither the login nor Redis.
          readinessProbe:
            httpGet: {path: /healthcheck, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthcheck, port: http}
            initialDelaySeconds: 60
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /home/orchestra}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: orchestra-dashboard
spec:
  selector: {app.kubernetes.io/name: orchestra, app.kubernetes.io/component: dashboard}
  ports:
    - {name: http, port: 5555, targetPort: http}
