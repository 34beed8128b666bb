# It needs an adapter that serves the dashboard's metric: see docs/kubernetes.md. Without one it changes nothing.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: orchestra-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: orchestra-worker}
  minReplicas: 1  # a batch that names no providers takes those of the live workers
  maxReplicas: 8
  metrics:
    - type: External
      external:
        metric: {name: orchestra_backlog_rows}
        target: {type: AverageValue, averageValue: "500"}  # rows left for each worker
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 300
