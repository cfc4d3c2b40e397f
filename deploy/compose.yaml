# The churn example on made-up activity: docker compose -f deploy/compose.yaml up --build
# Grafana is then at http://127.0.0.1:3000, and the status page at http://127.0.0.1:9108.
name: stream-nb

x-stream-nb: &stream-nb
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    STREAM_NB_KAFKA__BOOTSTRAP_SERVERS: kafka:19092
    STREAM_NB_HTTP__STATUS_PAGE: "true"
  volumes:
    - ../config/churn.yaml:/etc/stream-nb/config.yaml:ro
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: on-failure

services:
  kafka:
    image: apache/kafka:4.0.2
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_RETENTION_HOURS: 6
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  generator:  # also creates the input topic
    <<: *stream-nb
    command: [generate, -c, /etc/stream-nb/config.yaml, --shift-after, "300"]
    depends_on:
      kafka: {condition: service_healthy}

  stream-nb:
    <<: *stream-nb
    ports: ["127.0.0.1:9108:9108"]
    depends_on: [generator]
    stop_grace_period: 30s

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"  # as a viewer; there is no admin to log in as
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/stream-nb.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on: [prometheus]
