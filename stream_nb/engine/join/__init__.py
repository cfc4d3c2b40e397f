"""Predictions wait here for labels that arrive later.

join       LabelJoin: splits a batch by partition, and bounds the work of one call
arrivals   a batch's records as the join sees them, with their ids hashed
partition  one partition's part in a batch
clocks     when examples fall due
walk       the rules, applied to one record after another
store      keeps the next three in step, and follows transactions
table      in memory: who was scored or labelled, and when
shelf      on disk: the features and probabilities of waiting predictions
changelog  the records from which a partition is rebuilt
packing    a waiting prediction as bytes
"""
