# The degree of heart disease, from 0 (none) to 4: five classes, few rows, and "?" for a missing
# value. The file has no header. This is an example, not a medical tool.
#
#   stream-nb replay -c config/heart-disease.yaml processed.cleveland.data \
#     --columns age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num
#
# Data: UCI Heart Disease, Cleveland part, by A. Janosi, W. Steinbrunn, M. Pfisterer and R. Detrano;
# donated by D. W. Aha.

name: heart-disease

kafka:                        # for run, send and tail; replay needs none of it
  bootstrap_servers: localhost:9092
  input_topics: [heart-disease-events]
  output_topic: heart-disease-predictions

events:
  label: num

features:
  age: numeric
  sex: binary
  cp: categorical             # the type of chest pain: a code, although it is written as a number
  trestbps: numeric           # blood pressure at rest
  chol: numeric
  fbs: binary                 # high fasting blood sugar
  restecg: categorical
  thalach: numeric            # highest heart rate
  exang: binary               # angina on exercise
  oldpeak: numeric
  slope: categorical
  ca: numeric                 # "?" is missing here, and gives no evidence
  thal: categorical           # "?" is one more category here

model:
  classes: [0, 1, 2, 3, 4]

output:
  reasons: 3                  # each prediction names its three strongest features
