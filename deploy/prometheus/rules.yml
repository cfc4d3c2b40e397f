# Every ratio divides counters that were first summed over replicas.
# `> 0` on a divisor leaves a gap, not NaN, where nothing happened.
groups:
  - name: stream-nb-figures
    rules:
      - record: model:streamnb_predictions:rate5m
        expr: sum by (model) (rate(streamnb_predictions_total[5m]))
      - record: model:streamnb_consumer_lag_records:sum
        expr: sum by (model) (streamnb_consumer_lag_records)
      - record: model:streamnb_rejected_per_record:ratio_rate5m
        expr: |
          sum by (model) (rate(streamnb_rejected_total[5m]))
          / (sum by (model) (rate(streamnb_records_total[5m])) > 0)
      - record: model_feature:streamnb_missing_per_prediction:ratio_rate5m
        expr: |
          sum by (model, feature) (rate(streamnb_feature_missing_total[5m]))
          / on (model) group_left () (model:streamnb_predictions:rate5m > 0)

      - record: model:streamnb_evaluated:rate1h
        expr: sum by (model) (rate(streamnb_evaluated_total[1h])) > 0
      - record: model:streamnb_accuracy:ratio_rate1h
        expr: sum by (model) (rate(streamnb_correct_total[1h])) / model:streamnb_evaluated:rate1h
      - record: model:streamnb_log_loss:ratio_rate1h
        expr: sum by (model) (rate(streamnb_log_loss_total[1h])) / model:streamnb_evaluated:rate1h
      - record: model:streamnb_brier:ratio_rate1h
        expr: |
          sum by (model) (rate(streamnb_squared_error_total[1h])) / model:streamnb_evaluated:rate1h
          / (1 + (max by (model) (streamnb_classes) == bool 2))
      - record: model:streamnb_roc_auc:ratio_rate1h
        expr: |
          sum by (model) (rate(streamnb_auc_ordered_pairs_total[1h]))
          / (sum by (model) (rate(streamnb_auc_pairs_total[1h])) > 0)
      - record: model:streamnb_expected_accuracy:ratio_rate1h
        expr: |
          sum by (model) (rate(streamnb_expected_correct_total[1h]))
          / (sum by (model) (rate(streamnb_predictions_total{class!="(warming up)"}[1h])) > 0)

      - record: model_actual_predicted:streamnb_confusion:rate1h
        expr: sum by (model, actual, predicted) (rate(streamnb_confusion_total[1h]))
      - record: model_actual:streamnb_confusion:rate1h
        expr: sum by (model, actual) (model_actual_predicted:streamnb_confusion:rate1h) > 0
      # The matrix's diagonal, which is 0 for a class that was never predicted rightly.
      - record: model_actual_predicted:streamnb_correct:rate1h
        expr: |
          (
            model_actual_predicted:streamnb_confusion:rate1h
            and label_replace(model_actual:streamnb_confusion:rate1h, "predicted", "$1", "actual", "(.*)")
          )
          or 0 * label_replace(model_actual:streamnb_confusion:rate1h, "predicted", "$1", "actual", "(.*)")
      - record: model_actual:streamnb_recall:ratio_rate1h
        expr: |
          model_actual_predicted:streamnb_correct:rate1h
          / on (model, actual) model_actual:streamnb_confusion:rate1h
      - record: model_predicted:streamnb_precision:ratio_rate1h
        expr: |
          model_actual_predicted:streamnb_correct:rate1h
          / on (model, predicted)
          (sum by (model, predicted) (model_actual_predicted:streamnb_confusion:rate1h) > 0)

      # The baseline always predicts each class's share of the same hour's labels.
      - record: model_actual:streamnb_label_share:ratio_rate1h
        expr: |
          model_actual:streamnb_confusion:rate1h
          / on (model) group_left () sum by (model) (model_actual:streamnb_confusion:rate1h)
      - record: model:streamnb_baseline_accuracy:ratio_rate1h
        expr: max by (model) (model_actual:streamnb_label_share:ratio_rate1h)
      - record: model:streamnb_baseline_log_loss:ratio_rate1h
        expr: |
          sum by (model) (
            model_actual:streamnb_label_share:ratio_rate1h
            * ln(1 / model_actual:streamnb_label_share:ratio_rate1h)
          )

  # Only late predictions are critical: the rest can wait for office hours.
  - name: stream-nb-alerts
    rules:
      - alert: StreamNBDown
        expr: absent(up{job="stream-nb"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No stream-nb replica answers.
          runbook: docs/runbook.md#streamnbdown
      - alert: StreamNBNotReady
        # The first half remembers a model whose replicas have all vanished.
        expr: |
          max by (model) (max_over_time(streamnb_ready[1h]))
          unless max by (model) (streamnb_ready) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.model }} is ready.
          runbook: docs/runbook.md#streamnbnotready
      - alert: StreamNBLagGrowing
        expr: |
          model:streamnb_consumer_lag_records:sum > 1000
          and deriv(model:streamnb_consumer_lag_records:sum[10m]) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} is falling behind its input."
          runbook: docs/runbook.md#streamnblaggrowing
      - alert: StreamNBFailingRepeatedly
        expr: max by (model) (increase(streamnb_failures_total[15m])) > 5
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} keeps losing its connection or its transactions."
          runbook: docs/runbook.md#streamnbfailingrepeatedly
      - alert: StreamNBRecordsExpired
        # A time, since a counter may have risen before its first scrape.
        expr: time() - (max by (model) (max_over_time(streamnb_last_expired_timestamp_seconds[1h])) > 0) < 3600
        labels: {severity: warning}
        annotations:
          summary: Input of {{ $labels.model }} was deleted before it was read.
          runbook: docs/runbook.md#streamnbrecordsexpired
      - alert: StreamNBRejections
        expr: model:streamnb_rejected_per_record:ratio_rate5m > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} rejects {{ $value | humanizePercentage }} of its input."
          runbook: docs/runbook.md#streamnbrejections
      - alert: StreamNBHistoryFailing
        expr: max by (model) (streamnb_history_failing) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} cannot keep snapshots for a rollback."
          runbook: docs/runbook.md#streamnbhistoryfailing
      - alert: StreamNBWorseThanBaseline
        # An hour that holds one class alone has a baseline of 0, which says nothing.
        expr: |
          model:streamnb_log_loss:ratio_rate1h
          > 1.02 * (model:streamnb_baseline_log_loss:ratio_rate1h > 0)
          and model:streamnb_evaluated:rate1h * 3600 >= 200
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} does worse than always predicting the prior."
          runbook: docs/runbook.md#streamnbworsethanbaseline
      - alert: StreamNBWorseJustNow
        expr: max by (model) (streamnb_worse_than_prior) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: On its latest labels, {{ $labels.model }} does worse than the prior.
          runbook: docs/runbook.md#streamnbworsejustnow
      - alert: StreamNBConceptDrift
        expr: sum by (model) (increase(streamnb_concept_drifts_total[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: The log loss of {{ $labels.model }} rose.
          runbook: docs/runbook.md#streamnbconceptdrift
      - alert: StreamNBFeatureDrift
        expr: max by (model, feature) (streamnb_feature_drifting) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The feature {{ $labels.feature }} of {{ $labels.model }} has shifted.
          runbook: docs/runbook.md#streamnbfeaturedrift
      - alert: StreamNBLabelDrift
        expr: max by (model) (streamnb_label_drifting) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The mix of labels of {{ $labels.model }} has changed.
          runbook: docs/runbook.md#streamnblabeldrift
      - alert: StreamNBPredictionDrift
        expr: max by (model) (streamnb_prediction_drifting) == 1
        for: 5m
        labels: {severity: info}
        annotations:
          summary: The mix of predictions of {{ $labels.model }} has changed.
          runbook: docs/runbook.md#streamnbpredictiondrift
      - alert: StreamNBFeatureMissing
        expr: |
          model_feature:streamnb_missing_per_prediction:ratio_rate5m > 0.999
          or model_feature:streamnb_missing_per_prediction:ratio_rate5m
          > 0.3 + avg_over_time(model_feature:streamnb_missing_per_prediction:ratio_rate5m[1d])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.feature }} is missing from {{ $value | humanizePercentage }} of the events of {{ $labels.model }}."
          runbook: docs/runbook.md#streamnbfeaturemissing
      - alert: StreamNBLabelsStalled
        # With late labels: they trail by more than the grace. Without: a day with nothing learned.
        expr: |
          max by (model) (streamnb_label_clock_lag_seconds) > max by (model) (streamnb_label_grace_seconds)
          or (
            time() - max by (model) (streamnb_last_learned_timestamp_seconds) > 86400
            and model:streamnb_predictions:rate5m > 0
            unless max by (model) (streamnb_label_grace_seconds)
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Labels for {{ $labels.model }} have stalled.
          runbook: docs/runbook.md#streamnblabelsstalled
      - alert: StreamNBNoLabels
        expr: |
          sum by (model) (increase(streamnb_predictions_total[1d])) > 0
          unless sum by (model) (increase(streamnb_evaluated_total[1d])) > 0
          unless sum by (model) (increase(streamnb_learned_total[1d])) > 0
          unless sum by (model) (increase(streamnb_labels_total{outcome=~"matched|unmatched|late"}[1d])) > 0
        for: 26h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} scores events, but gets no labels."
          runbook: docs/runbook.md#streamnbnolabels
      - alert: StreamNBLabelsLate
        expr: |
          sum by (model) (increase(streamnb_labels_total{outcome="late"}[1h]))
          > 10 + 0.1 * sum by (model) (increase(streamnb_labels_total{outcome="matched"}[1h]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Labels for {{ $labels.model }} come after their predictions fell due.
          runbook: docs/runbook.md#streamnblabelslate
      - alert: StreamNBLabelsUnmatched
        expr: |
          sum by (model) (increase(streamnb_labels_total{outcome="unmatched"}[1h]))
          > 20 + 9 * sum by (model) (increase(streamnb_labels_total{outcome=~"matched|early"}[1h]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Labels for {{ $labels.model }} match no prediction.
          runbook: docs/runbook.md#streamnblabelsunmatched
      - alert: StreamNBScheduleStalled
        expr: |
          min by (model) (changes(streamnb_schedule_timestamp_seconds[30m])) == 0
          and sum by (model) (increase(streamnb_records_total[30m])) > 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Records reach {{ $labels.model }}, but its scheduled scores have stopped.
          runbook: docs/runbook.md#streamnbschedulestalled
      - alert: StreamNBLabelsMisaligned
        expr: max by (model) (streamnb_labels_misaligned) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events and labels of {{ $labels.model }} are not partitioned alike.
          runbook: docs/runbook.md#streamnblabelsmisaligned
