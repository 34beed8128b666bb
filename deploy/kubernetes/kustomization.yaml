# docs/kubernetes.md explains these files, and the Secrets that they need. No cluster has run them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - controller.yaml
  - worker.yaml
  - autoscaler.yaml
  - dashboard.yaml
configMapGenerator:
  # Its name gets a hash of the file, so a change of providers rolls the workers.
  - name: orchestra-providers
    files: [providers.yaml]
