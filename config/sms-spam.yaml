# Spam or not, from the words of a text message. The file has tabs and no header.
#
#   stream-nb replay -c config/sms-spam.yaml SMSSpamCollection --columns label,text
#
# Data: SMS Spam Collection v.1, by T. A. Almeida, J. M. Gómez Hidalgo and A. Yamakami (2011),
# who ask for a citation.

name: sms-spam

kafka:                        # for run, send and tail; replay needs none of it
  bootstrap_servers: localhost:9092
  input_topics: [sms-spam-events]
  output_topic: sms-spam-predictions

events:
  label: label

features:
  text: text

model:
  classes: [ham, spam]
  positive_class: spam
  threshold: 0.9              # losing a real message costs more than letting spam through

output:
  reasons: 1                  # for a text feature, the reason lists the strongest words
