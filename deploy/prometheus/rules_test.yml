# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
group_eval_order: [stream-nb-figures, stream-nb-alerts]

tests:
  - name: Figures weigh each replica by its labels
    interval: 1m
    input_series:
      # Replica a gets 7 of 8 right and replica b 1 of 2 (a minute, times 60).
      # The mean of their accuracies would be 0.6875.
      - series: streamnb_evaluated_total{model="churn", instance="a"}
        values: 0+480x70
      - series: streamnb_evaluated_total{model="churn", instance="b"}
        values: 0+120x70
      - series: streamnb_correct_total{model="churn", instance="a"}
        values: 0+420x70
      - series: streamnb_correct_total{model="churn", instance="b"}
        values: 0+60x70
      - series: streamnb_confusion_total{model="churn", instance="a", actual="no", predicted="no"}
        values: 0+420x70
      - series: streamnb_confusion_total{model="churn", instance="a", actual="yes", predicted="no"}
        values: 0+60x70
      - series: streamnb_confusion_total{model="churn", instance="b", actual="yes", predicted="yes"}
        values: 0+60x70
      - series: streamnb_confusion_total{model="churn", instance="b", actual="no", predicted="yes"}
        values: 0+60x70
    promql_expr_test:
      - expr: round(1000 * model:streamnb_accuracy:ratio_rate1h)
        eval_time: 65m
        exp_samples:
          - {labels: '{model="churn"}', value: 800}
      - expr: round(1000 * model:streamnb_baseline_accuracy:ratio_rate1h)
        eval_time: 65m
        exp_samples:
          - {labels: '{model="churn"}', value: 800}
      - expr: round(1000 * model:streamnb_baseline_log_loss:ratio_rate1h)
        eval_time: 65m
        exp_samples:
          - {labels: '{model="churn"}', value: 500}
      - expr: round(1000 * model_actual:streamnb_recall:ratio_rate1h)
        eval_time: 65m
        exp_samples:
          - {labels: '{model="churn", actual="no"}', value: 875}
          - {labels: '{model="churn", actual="yes"}', value: 500}
      - expr: round(1000 * model_predicted:streamnb_precision:ratio_rate1h)
        eval_time: 65m
        exp_samples:
          - {labels: '{model="churn", predicted="no"}', value: 875}
          - {labels: '{model="churn", predicted="yes"}', value: 500}

  - name: One replica fails, then the other vanishes
    interval: 1m
    input_series:
      - series: up{job="stream-nb", instance="a"}
        values: 1x5 0x20
      - series: up{job="stream-nb", instance="b"}
        values: 1x10 stale
    alert_rule_test:
      - {alertname: StreamNBDown, eval_time: 10m, exp_alerts: []}
      - alertname: StreamNBDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No stream-nb replica answers.
              runbook: docs/runbook.md#streamnbdown

  - name: A restore, then every replica vanishes
    interval: 1m
    input_series:
      - series: streamnb_ready{model="churn"}
        values: 0x3 1x10 stale
    alert_rule_test:
      - {alertname: StreamNBNotReady, eval_time: 13m, exp_alerts: []}
      - alertname: StreamNBNotReady
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical, model: churn}
            exp_annotations:
              summary: No replica of churn is ready.
              runbook: docs/runbook.md#streamnbnotready

  - name: A backlog shrinks, then grows
    interval: 1m
    input_series:
      - series: streamnb_consumer_lag_records{model="churn"}
        values: 90000-2000x30 30000+1000x40
    alert_rule_test:
      - {alertname: StreamNBLagGrowing, eval_time: 30m, exp_alerts: []}
      - alertname: StreamNBLagGrowing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, model: churn}
            exp_annotations:
              summary: churn is falling behind its input.
              runbook: docs/runbook.md#streamnblaggrowing

  - name: Records expire before the first scrape, and the alert ends after an hour
    interval: 1m
    input_series:
      - series: streamnb_last_expired_timestamp_seconds{model="churn"}
        values: 30x90
    alert_rule_test:
      - {alertname: StreamNBRecordsExpired, eval_time: 70m, exp_alerts: []}
      - alertname: StreamNBRecordsExpired
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: Input of churn was deleted before it was read.
              runbook: docs/runbook.md#streamnbrecordsexpired

  - name: 0.5% are rejected, then 10%
    interval: 1m
    input_series:
      - series: streamnb_records_total{model="churn"}
        values: 0+1000x60
      - series: streamnb_rejected_total{model="churn", reason="bad_feature"}
        values: 0+5x30 250+100x29
    alert_rule_test:
      - {alertname: StreamNBRejections, eval_time: 30m, exp_alerts: []}
      - alertname: StreamNBRejections
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: churn rejects 10% of its input.
              runbook: docs/runbook.md#streamnbrejections

  - name: Log loss goes from 0.5 to 0.9, against a baseline of 0.69
    interval: 1m
    input_series:
      - series: streamnb_evaluated_total{model="churn"}
        values: 0+100x200
      - series: streamnb_log_loss_total{model="churn"}
        values: 0+50x70 3590+90x129
      - series: streamnb_confusion_total{model="churn", actual="no", predicted="no"}
        values: 0+50x200
      - series: streamnb_confusion_total{model="churn", actual="yes", predicted="no"}
        values: 0+50x200
    alert_rule_test:
      - {alertname: StreamNBWorseThanBaseline, eval_time: 70m, exp_alerts: []}
      - alertname: StreamNBWorseThanBaseline
        eval_time: 160m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: churn does worse than always predicting the prior.
              runbook: docs/runbook.md#streamnbworsethanbaseline

  - name: Log loss rises
    interval: 1m
    input_series:
      - series: streamnb_concept_drifts_total{model="churn"}
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: StreamNBConceptDrift, eval_time: 10m, exp_alerts: []}
      - alertname: StreamNBConceptDrift
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: info, model: churn}
            exp_annotations:
              summary: The log loss of churn rose.
              runbook: docs/runbook.md#streamnbconceptdrift

  - name: One of two features shifts
    interval: 1m
    input_series:
      - series: streamnb_feature_drifting{model="churn", feature="tenure"}
        values: 0x10 1x20
      - series: streamnb_feature_drifting{model="churn", feature="plan"}
        values: 0x30
    alert_rule_test:
      - {alertname: StreamNBFeatureDrift, eval_time: 14m, exp_alerts: []}
      - alertname: StreamNBFeatureDrift
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn, feature: tenure}
            exp_annotations:
              summary: The feature tenure of churn has shifted.
              runbook: docs/runbook.md#streamnbfeaturedrift

  - name: The mix of labels changes
    interval: 1m
    input_series:
      - series: streamnb_label_drifting{model="churn"}
        values: 0x10 1x20
    alert_rule_test:
      - {alertname: StreamNBLabelDrift, eval_time: 14m, exp_alerts: []}
      - alertname: StreamNBLabelDrift
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: The mix of labels of churn has changed.
              runbook: docs/runbook.md#streamnblabeldrift

  - name: The mix of predictions changes
    interval: 1m
    input_series:
      - series: streamnb_prediction_drifting{model="churn"}
        values: 0x10 1x20
    alert_rule_test:
      - {alertname: StreamNBPredictionDrift, eval_time: 14m, exp_alerts: []}
      - alertname: StreamNBPredictionDrift
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, model: churn}
            exp_annotations:
              summary: The mix of predictions of churn has changed.
              runbook: docs/runbook.md#streamnbpredictiondrift

  - name: One feature is always sparse, and another goes missing
    interval: 1m
    input_series:
      - series: streamnb_predictions_total{model="churn", class="no"}
        values: 0+100x200
      - series: streamnb_feature_missing_total{model="churn", feature="note"}
        values: 0+80x200
      - series: streamnb_feature_missing_total{model="churn", feature="tenure"}
        values: 0x120 60+60x79
    alert_rule_test:
      - {alertname: StreamNBFeatureMissing, eval_time: 120m, exp_alerts: []}
      - alertname: StreamNBFeatureMissing
        eval_time: 140m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn, feature: tenure}
            exp_annotations:
              summary: tenure is missing from 60% of the events of churn.
              runbook: docs/runbook.md#streamnbfeaturemissing

  - name: A feature is absent from the start
    interval: 1m
    input_series:
      - series: streamnb_predictions_total{model="churn", class="no"}
        values: 0+100x30
      - series: streamnb_feature_missing_total{model="churn", feature="tenure"}
        values: 0+100x30
    alert_rule_test:
      - {alertname: StreamNBFeatureMissing, eval_time: 5m, exp_alerts: []}
      - alertname: StreamNBFeatureMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn, feature: tenure}
            exp_annotations:
              summary: tenure is missing from 100% of the events of churn.
              runbook: docs/runbook.md#streamnbfeaturemissing

  - name: Late labels trail by more than their grace
    interval: 1m
    input_series:
      - series: streamnb_label_grace_seconds{model="churn"}
        values: 3600x200
      - series: streamnb_label_clock_lag_seconds{model="churn"}
        values: 0+60x200
    alert_rule_test:
      - {alertname: StreamNBLabelsStalled, eval_time: 60m, exp_alerts: []}
      - alertname: StreamNBLabelsStalled
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: Labels for churn have stalled.
              runbook: docs/runbook.md#streamnblabelsstalled

  - name: Events flow for a day and nothing is learned
    interval: 1m
    input_series:
      - series: streamnb_predictions_total{model="churn", class="no"}
        values: 0+100x70
      - series: streamnb_last_learned_timestamp_seconds{model="churn"}
        values: "-85200x70" # a day before minute 20
    alert_rule_test:
      - {alertname: StreamNBLabelsStalled, eval_time: 45m, exp_alerts: []}
      - alertname: StreamNBLabelsStalled
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: Labels for churn have stalled.
              runbook: docs/runbook.md#streamnblabelsstalled

  - name: Labels land in other partitions
    interval: 1m
    input_series:
      - series: streamnb_labels_misaligned{model="churn"}
        values: 0x10 1x20
    alert_rule_test:
      - {alertname: StreamNBLabelsMisaligned, eval_time: 14m, exp_alerts: []}
      - alertname: StreamNBLabelsMisaligned
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: Events and labels of churn are not partitioned alike.
              runbook: docs/runbook.md#streamnblabelsmisaligned

  - name: The main topic stalls while another flows
    interval: 1m
    input_series:
      - series: streamnb_schedule_timestamp_seconds{model="churn"}
        values: 0+60x20 1200x80
      - series: streamnb_records_total{model="churn"}
        values: 0+10x100
    alert_rule_test:
      - {alertname: StreamNBScheduleStalled, eval_time: 70m, exp_alerts: []}
      - alertname: StreamNBScheduleStalled
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: Records reach churn, but its scheduled scores have stopped.
              runbook: docs/runbook.md#streamnbschedulestalled

  - name: No snapshot can be kept
    interval: 1m
    input_series:
      - series: streamnb_history_failing{model="churn"}
        values: 0x5 1x5 0x5 1x30
    alert_rule_test:
      - {alertname: StreamNBHistoryFailing, eval_time: 25m, exp_alerts: []}
      - alertname: StreamNBHistoryFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: churn cannot keep snapshots for a rollback.
              runbook: docs/runbook.md#streamnbhistoryfailing

  - name: One failover, then a failure every minute
    interval: 1m
    input_series:
      - series: streamnb_failures_total{model="churn"}
        values: 0x5 3x30 4+1x30
    alert_rule_test:
      - {alertname: StreamNBFailingRepeatedly, eval_time: 30m, exp_alerts: []}
      - alertname: StreamNBFailingRepeatedly
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, model: churn}
            exp_annotations:
              summary: churn keeps losing its connection or its transactions.
              runbook: docs/runbook.md#streamnbfailingrepeatedly

  - name: A bad minute, then a bad quarter of an hour
    interval: 1m
    input_series:
      - series: streamnb_worse_than_prior{model="churn"}
        values: 0x5 1x1 0x5 1x15
    alert_rule_test:
      - {alertname: StreamNBWorseJustNow, eval_time: 12m, exp_alerts: []}
      - alertname: StreamNBWorseJustNow
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: On its latest labels, churn does worse than the prior.
              runbook: docs/runbook.md#streamnbworsejustnow

  - name: No label ever arrives
    interval: 5m
    input_series:
      - series: streamnb_predictions_total{model="churn"}
        values: 0+100x400
      - series: streamnb_evaluated_total{model="churn"}
        values: 0x400
    alert_rule_test:
      - {alertname: StreamNBNoLabels, eval_time: 25h, exp_alerts: []}
      - alertname: StreamNBNoLabels
        eval_time: 27h
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: churn scores events, but gets no labels.
              runbook: docs/runbook.md#streamnbnolabels

  - name: A few labels are late, then a third
    interval: 1m
    input_series:
      - series: streamnb_labels_total{model="churn", outcome="matched"}
        values: 0+100x130
      - series: streamnb_labels_total{model="churn", outcome="late"}
        values: 0+2x70 142+50x60
    alert_rule_test:
      - {alertname: StreamNBLabelsLate, eval_time: 70m, exp_alerts: []}
      - alertname: StreamNBLabelsLate
        eval_time: 110m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: Labels for churn come after their predictions fell due.
              runbook: docs/runbook.md#streamnblabelslate

  - name: Half of the labels match, then none
    interval: 1m
    input_series:
      - series: streamnb_labels_total{model="churn", outcome="matched"}
        values: 0+50x70 3500x120
      - series: streamnb_labels_total{model="churn", outcome="unmatched"}
        values: 0+50x190
    alert_rule_test:
      - {alertname: StreamNBLabelsUnmatched, eval_time: 100m, exp_alerts: []}
      - alertname: StreamNBLabelsUnmatched
        eval_time: 180m
        exp_alerts:
          - exp_labels: {severity: warning, model: churn}
            exp_annotations:
              summary: Labels for churn match no prediction.
              runbook: docs/runbook.md#streamnblabelsunmatched
