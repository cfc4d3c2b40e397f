"""When is it safe to say that a prediction got no label?

Each partition has a watermark: the event time up to which it takes its input to be complete. A
prediction made at t falls due once the watermark reaches t + wait + grace. The watermark is the
earliest of three times. The newest label holds it back while the label feed stalls. The oldest
label that is still unread in Kafka holds it back while we lag. The newest event holds it back in
a backfill whose labels are read far ahead, and is left out once no event is unread. In the
service it also stands still while labels and events are partitioned differently.
"""
