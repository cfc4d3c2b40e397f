apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-nb
spec:
  replicas: 2  # those beyond the input's partition count are spares
  selector:
    matchLabels:
      app.kubernetes.io/name: stream-nb
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stream-nb
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: stream-nb
      containers:
        - name: stream-nb
          image: stream-nb
          env:
            - name: STREAM_NB_KAFKA__INSTANCE_ID  # a restarted container gets its partitions back
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: http, containerPort: 9108}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:  # fails on a stuck loop, but not in a broker outage
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi, ephemeral-storage: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/stream-nb, readOnly: true}
            - {name: kafka, mountPath: /etc/stream-nb-kafka, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: stream-nb}
        - name: kafka
          secret: {secretName: stream-nb-kafka, defaultMode: 288}  # 0440
        - name: scratch  # the compiled kernel and waiting predictions; both are rebuilt at start
          emptyDir: {sizeLimit: 10Gi}
