# Put your own config here, and keep kafka.properties pointing at the mounted Secret.
name: churn
kafka:
  bootstrap_servers: kafka:9093
  client: librdkafka
  input_topics: [customer-activity]
  output_topic: churn-predictions
  properties:
    security.protocol: SASL_SSL
    sasl.mechanism: SCRAM-SHA-512
    sasl.username: ${file:/etc/stream-nb-kafka/username}
    sasl.password: ${file:/etc/stream-nb-kafka/password}
    ssl.ca.location: /etc/stream-nb-kafka/ca.crt
events:
  id: customer_id
  time: at
features:
  plan: categorical  # the last that any of the customer's events gave
  contract: categorical
  monthly_charge: {aggregate: last, field: amount, kind: numeric, where: {type: payment}}
  last_ticket: {aggregate: last, field: message, kind: text, where: {type: ticket}}
  logins: {aggregate: count, where: {type: login}, half_life: 2d}
  days_silent: {aggregate: since_last, where: {type: login}}
score:
  every: 1d             # each customer, also one who does nothing
  when: {type: ticket}  # and at once after a ticket
  stop: {type: cancel}
  forget_after: 90d
labels:
  wait: 30d
  when: {"yes": {type: cancel}}  # a cancellation within the wait settles a prediction
  default: "no"                  # and without one, the customer stayed
model:
  classes: ["no", "yes"]
  positive_class: "yes"
output:
  reasons: 2
