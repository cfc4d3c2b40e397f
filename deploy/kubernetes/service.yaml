apiVersion: v1
kind: Service
metadata:
  name: stream-nb
spec:
  clusterIP: None  # only there so that Prometheus finds each replica
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: stream-nb
  ports:
    - {name: http, port: 9108, targetPort: http}
