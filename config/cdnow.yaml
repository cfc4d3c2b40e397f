# Churn as silence, on a log of purchases: the CDNOW set of P. Fader and B. Hardie (2001).
# `python -m benchmarks.cdnow --data DIR` turns it into CSV and replays it.
name: cdnow
events:
  id: customer_id
  time: date
features:
  orders: {aggregate: count}
  orders_30d: {aggregate: count, half_life: 30d}
  orders_120d: {aggregate: count, half_life: 120d}
  spend_120d: {aggregate: sum, field: dollar_value, half_life: 120d}
  basket: {aggregate: mean, field: dollar_value}
  days_silent: {aggregate: since_last}
  tenure: {aggregate: since_first}
score:
  every: 14d
  forget_after: 360d
labels:
  wait: 90d
  when: {"no": {}}  # any purchase within the wait
  default: "yes"
model:
  classes: ["no", "yes"]
  positive_class: "yes"
