"""When is it safe to say that a prediction got no label?

Each partition has a watermark: the event time up to which it takes its input to be complete. A
prediction made at t falls due once the watermark reaches t + wait + grace. The watermark is the
earliest of three times. The newest time that two labels in a row have reached holds it back while
the label feed stalls. The oldest label that may be unread holds it back while we lag, and while a
delivery that skips dates or is out of order has not been quiet for long enough. The newest time
that two events in a row have reached holds it back in a backfill whose labels are read far ahead,
and is left out once no event is unread. A producer's statement that its labels are complete up to
some time takes the place of any guess about them. In the service the watermark also stands still
while labels and events are partitioned differently.
"""
