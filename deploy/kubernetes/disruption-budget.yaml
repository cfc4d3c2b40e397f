apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stream-nb
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # a broker outage must not block a node's drain
  selector:
    matchLabels:
      app.kubernetes.io/name: stream-nb
