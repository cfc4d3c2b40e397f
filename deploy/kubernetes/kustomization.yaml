# kubectl apply -k deploy/kubernetes. docs/deployment.md says what to set first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: stream-nb
resources:
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml
  - service-monitor.yaml
  - rules.yaml
patches:  # kube-prometheus-stack ignores what lacks the name of its Helm release
  - target: {group: monitoring.coreos.com}
    patch: |
      - op: add
        path: /metadata/labels
        value: {release: kube-prometheus-stack}
configMapGenerator:  # its name holds a hash, so a changed config rolls the pods
  - name: stream-nb
    files: [config.yaml]
images:
  - name: stream-nb
    newTag: 0.1.0
