"""Churn from the CDNOW purchase log, beside LightGBM retrained on exact windows.

Both are judged on the same scores: each customer every 14 days from day 180 on, where churn is 90
days of silence. LightGBM is refitted every 14 days, on the labels that are due by then.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from stream_nb.config.loading import load_config

CONFIG = Path(__file__).parents[1] / "config" / "cdnow.yaml"
DAY = 86_400_000
FIRST_JUDGED_DAY = 180
WINDOWS = (14, 30, 90, 180, 10_000)  # days


def read_purchases(folder: Path) -> pd.DataFrame:
    log = pd.read_csv(folder / "CDNOW_master.txt.gz", sep=r"\s+")
    log["date"] = pd.to_datetime(log["date"].astype(str), format="%Y%m%d")
    return log.sort_values(["customer_id", "date"], kind="stable", ignore_index=True)


def replayed(log: pd.DataFrame, config: Path) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "cdnow.csv"), Path(folder, "predictions.jsonl")
        log.to_csv(source, index=False)
        command = ["replay", "-c", config, source, "--predictions", result, "--json"]
        subprocess.run(
            [sys.executable, "-m", "stream_nb", *command], check=True, capture_output=True
        )
        made = list(map(json.loads, result.read_text().splitlines()))
    rows = [(int(p["id"]), p["time"], p["probabilities"].get("yes")) for p in made]
    return pd.DataFrame(rows, columns=["id", "time", "ours"])


def exact_windows(log: pd.DataFrame, scores: pd.DataFrame, wait: int):
    """For each score: features from the purchases up to it, and whether silence followed."""
    times = log["date"].to_numpy("datetime64[ms]").astype(np.int64)
    keys = log["customer_id"].to_numpy() << 42 | times

    def before(offset):
        return keys.searchsorted((scores["id"].to_numpy() << 42) + offset, "right")

    at = scores["time"].to_numpy()
    first, end = before(0), before(at)
    features = {"silent": (at - times[end - 1]) / DAY, "tenure": (at - times[first]) / DAY}
    sums = {name: np.append(0, log[name].cumsum()) for name in ("dollar_value", "number_of_cds")}
    for days in WINDOWS:
        start = before(np.maximum(at - days * DAY, 0))
        features[f"orders_{days}"] = end - start
        features |= {f"{name}_{days}": sum[end] - sum[start] for name, sum in sums.items()}
    features["basket"] = features[f"dollar_value_{WINDOWS[-1]}"] / (end - first)
    features["last_basket"] = log["dollar_value"].to_numpy()[end - 1]
    return pd.DataFrame(features), before(at + wait) == end, times.min(), times.max()


def retrained(features, churned, scores, start, due_after, every):
    """It stops early on a fifth of the customers, so that it cannot learn them by heart."""
    ids, times = scores["id"].to_numpy(), scores["time"].to_numpy()
    found = np.full(len(times), np.nan)
    for now in range(start, times.max() + 1, every):
        due = times + due_after <= now
        check, train = np.flatnonzero(due & (ids % 5 == 0)), np.flatnonzero(due & (ids % 5 != 0))
        settings = {"objective": "binary", "num_leaves": 15, "learning_rate": 0.08, "verbose": -1}
        model = lightgbm.train(
            settings | {"early_stopping_round": 20, "num_threads": 1},
            lightgbm.Dataset(features.iloc[train], churned[train]),
            1_000,
            [lightgbm.Dataset(features.iloc[check], churned[check])],
        )
        served = (now <= times) & (times < now + every)
        found[served] = model.predict(features[served])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds CDNOW_master.txt.gz")
    parser.add_argument("--config", type=Path, default=CONFIG)
    options = parser.parse_args()
    config, log = load_config(options.config), read_purchases(options.data)
    wait, grace = config.labels.wait_ms, config.labels.grace_ms
    scores = replayed(log, options.config)
    features, churned, began, ended = exact_windows(log, scores, wait)
    start, times = int(began) + FIRST_JUDGED_DAY * DAY, scores["time"].to_numpy()
    known = times + wait <= ended
    features, churned, scores, times = features[known], churned[known], scores[known], times[known]
    peer = retrained(features, churned, scores, start, wait + grace, config.every_ms)
    judged = times >= start
    print(f"{judged.sum():,} scores, {churned[judged].mean():.1%} churn")
    for name, scored in (("stream-nb", scores["ours"].to_numpy()), ("LightGBM", peer)):
        pair = churned[judged], scored[judged]
        print(f"{name:10} log loss {log_loss(*pair):.4f}, ROC AUC {roc_auc_score(*pair):.4f}")


if __name__ == "__main__":
    main()
