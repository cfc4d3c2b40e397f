"""Each customer's running features, and when they are scored.

A customer is a row of statistics: decayed sums, Welford's moments, last values and times. Any two
rows merge into one, in either order, and an event is just the row of a customer who has had only
that event. So late events need no special case.

A score must not see the future. An event dated after its customer's next place in the schedule
therefore goes into a further row, which is merged once that score has been made.
"""
