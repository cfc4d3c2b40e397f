"""Builds the dashboard with Grafana's Foundation SDK.

python deploy/grafana/build.py > deploy/grafana/dashboards/stream-nb.json
"""

from grafana_foundation_sdk.builders import bargauge, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.builders.common import ReduceDataOptions, VizLegendOptions
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models.dashboard import (
    DataSourceRef,
    Threshold,
    ThresholdsMode,
    VariableOption,
    VariableRefresh,
)

SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")


def gauge(name, how="max", by="", only=""):
    return f'{how} by ({by}) (streamnb_{name}{{model="$model"{only}}})'


def rate(name, by="", only="", over="$window", function="rate"):
    return f'sum by ({by}) ({function}(streamnb_{name}_total{{model="$model"{only}}}[{over}]))'


def flow(name, by=""):
    return rate(name, by, over="$__rate_interval")


def count(name, by=""):
    return rate(name, by, over="$__range", function="increase")


def ratio(part, whole, matching=""):
    return f"{part} / {matching}({whole} > 0)"


def recorded(name):
    return f'{name}:ratio_rate1h{{model="$model"}}'


OF_ALL = "on () group_left () "
ACCURACY = ratio(rate("correct"), rate("evaluated"))
LOG_LOSS = ratio(rate("log_loss"), rate("evaluated"))
AUC = ratio(rate("auc_ordered_pairs"), rate("auc_pairs"))
IMPLIED = ratio(rate("expected_correct"), rate("predictions", only=', class!="(warming up)"'))
SHARES = f"({ratio(rate('confusion', 'actual'), rate('confusion'), OF_ALL)} > 0)"


def panel(kind, title, unit, width, height, queries, instant=False):
    made = kind.Panel().title(title).datasource(SOURCE).unit(unit).span(width).height(height)
    for place, (legend, expr) in enumerate(queries.items()):
        query = prometheus.Dataquery().expr(expr).legend_format(legend).ref_id("ABCD"[place])
        made.with_target(query.instant() if instant else query.range())
    return made


def colours(base, *steps):
    levels = [Threshold(color=base), *(Threshold(value=at, color=name) for at, name in steps)]
    return dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(levels)


def latest():
    return ReduceDataOptions().calcs(["lastNotNull"])


def tile(title, unit, expr, *levels):
    made = panel(stat, title, unit, 4, 4, {title: expr}, instant=True)
    return made.reduce_options(latest()).thresholds(colours(*levels or ["blue"]))


def chart(title, unit, queries, width=8):
    legend = VizLegendOptions().show_legend(True).display_mode(common.LegendDisplayMode.LIST)
    legend.placement(common.LegendPlacement.BOTTOM)
    return panel(timeseries, title, unit, width, 8, queries).line_width(2).legend(legend)


def bars(title, unit, queries, *levels):
    made = panel(bargauge, title, unit, 8, 8, queries, instant=True).reduce_options(latest())
    made.orientation(common.VizOrientation.HORIZONTAL).min(0)
    return made.thresholds(colours(*levels or ["blue"]))


def overview():
    drifting = f"sum({gauge('feature_drifting', by='feature')})"
    drift = f"topk(10, {gauge('feature_drift', by='feature')})"
    return [
        tile("Replicas ready", "none", gauge("ready", "sum"), "red", (1, "green")),
        tile("Predictions a second", "short", flow("predictions")),
        tile("Unread records", "short", gauge("consumer_lag_records", "sum")),
        tile("Accuracy", "percentunit", ACCURACY),
        tile("ROC AUC", "none", AUC),
        tile("Features drifting", "none", drifting, "green", (1, "red")),
        chart(
            "Accuracy",
            "percentunit",
            {"observed": ACCURACY, "implied by the scores": IMPLIED, "prior": f"max({SHARES})"},
        ),
        chart("Log loss", "none", {"model": LOG_LOSS, "prior": f"-sum({SHARES} * ln({SHARES}))"}),
        bars(
            "Feature drift", "none", {"{{feature}}": f"sort_desc({drift})"}, "blue", (0.15, "red")
        ),
    ]


def quality():
    by_band = "class, band"
    excess = f"({count('band_observed', by_band)} - {count('band_predicted', by_band)})"
    cells = f"sort_desc(topk(12, {count('confusion', 'actual, predicted')}))"
    return [
        bars("Confusion", "short", {"{{actual}} predicted as {{predicted}}": cells}),
        chart(
            "Precision and recall, over an hour",
            "percentunit",
            {
                "precision of {{predicted}}": recorded("model_predicted:streamnb_precision"),
                "recall of {{actual}}": recorded("model_actual:streamnb_recall"),
            },
        ),
        chart("Brier score, over an hour", "none", {"model": recorded("model:streamnb_brier")}),
        panel(
            stat,
            "Calibration: observed less predicted rate, by score band",
            "percentunit",
            24,
            5,
            {"{{class}} under {{band}}": ratio(excess, count("band_scores", by_band))},
            instant=True,
        )
        .reduce_options(latest())
        .thresholds(colours("orange", (-0.05, "green"), (0.05, "orange"))),
    ]


def drift():
    missing = ratio(rate("feature_missing", "feature"), rate("predictions"), OF_ALL)
    return [
        chart(
            "Features", "none", {"{{feature}}": f"topk(10, {gauge('feature_drift', by='feature')})"}
        ),
        chart(
            "Labels and predictions",
            "none",
            {"labels": gauge("label_drift"), "predictions": gauge("prediction_drift")},
        ),
        chart("Missing values", "percentunit", {"{{feature}}": f"topk(10, {missing})"}),
    ]


def traffic():
    lag, evictions = gauge("consumer_lag_records", "sum"), flow("vocabulary_evictions", "feature")
    return [
        chart("Predictions a second", "short", {"{{class}}": flow("predictions", "class")}),
        chart("Examples learned a second", "short", {"{{class}}": flow("learned", "class")}),
        chart(
            "Rejections a second", "short", {"{{reason}}": f"topk(5, {flow('rejected', 'reason')})"}
        ),
        chart("Unread records", "short", {"unread": lag}),
        chart("Model version", "short", {"{{instance}}": gauge("model_version", by="instance")}),
        chart("Vocabulary evictions a second", "short", {"{{feature}}": f"topk(5, {evictions})"}),
    ]


def late_labels():
    clocks = {"lag": gauge("label_clock_lag_seconds"), "grace": gauge("label_grace_seconds")}
    return [
        chart("The join, a second", "short", {"{{outcome}}": flow("labels", "outcome")}),
        chart("Waiting predictions", "short", {"waiting": gauge("waiting_predictions", "sum")}),
        chart("How far labels trail events", "s", clocks),
    ]


def trouble():
    rejected = ratio(flow("rejected"), flow("records"))
    lost = rate("labels", only=', outcome=~"unmatched|late"')
    labels = rate("labels", only=', outcome=~"matched|unmatched|late|repeated"')
    red = "green", (1, "red")
    return [
        tile("Worse than the prior just now", "bool_yes_no", gauge("worse_than_prior"), *red),
        tile("Rejected", "percentunit", rejected, "green", (0.01, "orange"), (0.5, "red")),
        tile("Labels late or unmatched", "percentunit", ratio(lost, labels), "green", (0.5, "red")),
        tile("Failures", "none", count("failures"), "green", (1, "orange"), (6, "red")),
        tile("Records expired", "short", gauge("expired_records_total", "sum"), *red),
        tile("History failing", "bool_yes_no", gauge("history_failing"), *red),
    ]


def segments_and_campaign():
    by, name = "field, value", "{{field}}: {{value}}"
    loss = ratio(rate("segment_log_loss", by), rate("segment_evaluated", by))
    auc = ratio(rate("segment_auc_ordered_pairs", by), rate("segment_auc_pairs", by))
    came_true = ratio(count("campaign_positive", "group"), count("campaign_flagged", "group"))
    return [
        chart("Log loss by segment", "none", {name: loss}),
        chart("ROC AUC by segment", "none", {name: auc}),
        bars("Flagged predictions that came true", "percentunit", {"{{group}}": came_true}),
    ]


def shadow():
    def both(expr):
        return {"$model": expr, "$shadow": expr.replace("$model", "$shadow")}

    return [
        chart("Log loss", "none", both(LOG_LOSS)),
        chart("ROC AUC", "none", both(AUC)),
        chart("Labels a second, which must be alike", "short", both(flow("evaluated"))),
    ]


def models(name):
    return (
        dashboard.QueryVariable(name)
        .label(name.title())
        .datasource(SOURCE)
        .query("label_values(streamnb_ready, model)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
    )


def build():
    board = (
        dashboard.Dashboard("stream-nb")
        .uid("stream-nb")
        .refresh("10s")
        .time("now-1h", "now")
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(models("model"))
        .with_variable(models("shadow"))
        .with_variable(
            dashboard.CustomVariable("window")
            .description("How far back the quality figures look")
            .values("1m,5m,1h,6h,1d,7d")
            .current(VariableOption(selected=True, text="5m", value="5m"))
        )
    )
    rows = {
        "At a glance": trouble() + overview(),
        "Quality": quality(),
        "Drift": drift(),
        "Traffic": traffic(),
        "Late labels": late_labels(),
        "Segments and the campaign": segments_and_campaign(),
        "Against the shadow": shadow(),
    }
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title))
        for each in panels:
            board.with_panel(each)
    built = board.build()
    for number, each in enumerate(built.panels, 1):
        each.id_val = number
    return JSONEncoder(sort_keys=True, indent=2).encode(built)


if __name__ == "__main__":
    print(build())
