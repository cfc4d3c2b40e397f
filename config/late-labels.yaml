# Churn from ready-made rows: customers are scored today, and a cancellation may come weeks later on
# another topic, as {"customer_id": ..., "observed_at": ..., "churned": "yes"}. Stayers send nothing.
#
#   stream-nb replay -c config/late-labels.yaml scored.csv --labels cancellations.csv
name: churn
kafka:
  bootstrap_servers: localhost:9092
  client: librdkafka
  input_topics: [customer-events, cancellations]  # both keyed by customer_id, equally partitioned
  output_topic: churn-predictions
events:
  id: customer_id
  label: churned
  time: observed_at
features:
  tenure_months: numeric
  monthly_charge: numeric
  logins_last_month: numeric
  support_calls: numeric
  contract: categorical
  payment: categorical
  has_app: binary
  last_ticket: text
model:
  classes: ["no", "yes"]
  positive_class: "yes"
  threshold: 0.5
output:
  reasons: 3
labels:
  wait: 30d      # a cancellation within this time settles the prediction
  default: "no"  # and without one, the customer stayed
