apiVersion: 1
providers:
  - name: stream-nb
    type: file
    options:
      path: /etc/grafana/dashboards # mount deploy/grafana/dashboards here
