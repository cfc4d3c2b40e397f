# Will a bank's client take a term deposit when called? The rows of bank-full.csv are in time order,
# and the share of "yes" climbs from 3% to 32%, so the replay shows drift.
#
#   stream-nb replay -c config/bank-marketing.yaml bank-full.csv
#
# Data: UCI Bank Marketing, by S. Moro, R. Laureano and P. Cortez (2011), who ask for a citation.

name: bank-marketing

kafka:                        # for run, send and tail; replay needs none of it
  bootstrap_servers: localhost:9092
  input_topics: [bank-marketing-events]
  output_topic: bank-marketing-predictions

events:
  label: y

features:
  age: numeric
  job: categorical            # "unknown" is a category like any other
  marital: categorical
  education: categorical
  default: binary
  balance: numeric
  housing: binary
  loan: binary
  contact: categorical
  day: numeric
  month: categorical
  campaign: numeric
  pdays: numeric              # -1: never contacted before
  previous: numeric
  poutcome: categorical
  # Left out: duration. It is known only after the call, when the answer is known too.

model:
  classes: ["no", "yes"]
  positive_class: "yes"
  threshold: 0.25             # a call is cheap, so flag anyone with one chance in four
