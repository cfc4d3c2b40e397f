# Put your own config here, and keep kafka.properties pointing at the mounted Secret.
name: churn
kafka:
  bootstrap_servers: kafka:9093
  client: librdkafka
  input_topics: [customer-events, cancellations]
  output_topic: churn-predictions
  properties:
    security.protocol: SASL_SSL
    sasl.mechanism: SCRAM-SHA-512
    sasl.username: ${file:/etc/stream-nb-kafka/username}
    sasl.password: ${file:/etc/stream-nb-kafka/password}
    ssl.ca.location: /etc/stream-nb-kafka/ca.crt
events:
  id: customer_id
  label: churned
  time: observed_at
features:
  tenure_months: numeric
  monthly_charge: numeric
  contract: categorical
model:
  classes: ["no", "yes"]
  positive_class: "yes"
labels:
  wait: 30d
  default: "no"
