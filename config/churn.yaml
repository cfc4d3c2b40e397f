# Churn from raw activity. Each event is one thing that a customer did, such as
#   {"customer_id": "c7", "at": "2000-01-05T09:30:00Z", "type": "payment", "amount": 48.5}
#
# To try it on made-up customers, from a file:
#   stream-nb generate --days 180 > activity.jsonl
#   stream-nb replay -c config/churn.yaml activity.jsonl
#
# Or through Kafka, where a day passes in about a second:
#   stream-nb generate -c config/churn.yaml &
#   stream-nb run -c config/churn.yaml
name: churn  # scores go to the topic churn-predictions
kafka:
  bootstrap_servers: localhost:9092
  client: librdkafka
  input_topics: [customer-activity]  # keyed by customer_id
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
monitoring:
  segments: [plan]
output:
  reasons: 2
  reasons_for: positive
  # latest_topic: churn-latest  # for `stream-nb top`
