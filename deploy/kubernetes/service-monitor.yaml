apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: stream-nb
spec:
  jobLabel: app.kubernetes.io/name  # the alert rules expect job="stream-nb"
  selector:
    matchLabels:
      app.kubernetes.io/name: stream-nb
  endpoints:
    - {port: http, path: /metrics, interval: 15s}
