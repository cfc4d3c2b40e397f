# Which customers of a telecom company leave? Each row carries its own label.
#
#   stream-nb replay -c config/telco-churn.yaml Telco-Customer-Churn.csv
#
# Or through Kafka:
#
#   stream-nb send -c config/telco-churn.yaml Telco-Customer-Churn.csv
#   stream-nb run -c config/telco-churn.yaml
#
# Data: IBM's sample of a fictional company, from github.com/IBM/telco-customer-churn-on-icp4d.

name: telco-churn

kafka:                        # for run, send and tail; replay needs none of it
  bootstrap_servers: localhost:9092
  input_topics: [telco-churn-events]
  output_topic: telco-churn-predictions

events:
  id: customerID
  label: Churn

features:
  gender: categorical
  SeniorCitizen: binary       # 0 or 1; the other flags are Yes or No
  Partner: binary
  Dependents: binary
  tenure: numeric
  PhoneService: binary
  MultipleLines: categorical  # Yes, No or "No phone service", so not binary
  InternetService: categorical
  OnlineSecurity: categorical
  OnlineBackup: categorical
  DeviceProtection: categorical
  TechSupport: categorical
  StreamingTV: categorical
  StreamingMovies: categorical
  Contract: categorical
  PaperlessBilling: binary
  PaymentMethod: categorical
  MonthlyCharges: numeric
  TotalCharges: numeric       # blank for a new customer, which counts as missing

model:
  classes: ["No", "Yes"]
  positive_class: "Yes"
