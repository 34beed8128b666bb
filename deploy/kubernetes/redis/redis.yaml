apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: orchestra-redis
spec:
  serviceName: orchestra-redis
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: orchestra, app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: orchestra, app.kubernetes.io/component: redis}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7-alpine
          # The password goes in on stdin, where `ps` does not show it.
          command:
            - sh
            - -c
            - |
              exec redis-server - "$@" <<END
              requirepass "$REDISCLI_AUTH"
              END
            - sh
          args: [--appendonly, "yes", --save, "", --maxmemory, 1gb, --maxmemory-policy, noeviction]
          workingDir: /data
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: orchestra, key: redis-password}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec:
              command: [redis-cli, -e, ping]
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: redis}  # a ping fails while it loads its data, which a restart would only repeat
            initialDelaySeconds: 30
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}  # twice maxmemory, for rewrites of the AOF
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: ledger, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: ledger
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: orchestra-redis
spec:
  selector: {app.kubernetes.io/name: orchestra, app.kubernetes.io/component: redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
