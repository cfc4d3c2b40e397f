"""A model's summary, for a terminal."""

from rich.console import Console

from stream_nb.cli.tables import table
from stream_nb.model.feature_summary import FeatureSummary
from stream_nb.model.model import Model

_CLASSES_A_TABLE = 5


def print_model(model: Model) -> None:
    console = Console(highlight=False)
    counts = model.class_counts()
    console.print(f"{model.settings.mode} model, {model.version:,} examples learned")
    features = sorted(model.describe(), key=lambda feature: -feature.influence)
    for start in range(0, len(counts), _CLASSES_A_TABLE):
        classes = model.classes[start : start + _CLASSES_A_TABLE]
        header = "feature", "influence", "value", *classes
        rows = [["", "", "examples", *(f"{counts[name]:,}" for name in classes)]]
        for feature in features:
            lead = [feature.name, f"{feature.influence:.3f}"]
            for cells in _rows(feature, classes) or [["nothing learned"]]:
                rows.append(lead + cells)
                lead = ["", ""]
        made = table("", header, rows, left=len(header))
        made.collapse_padding = True
        console.print(made)


def _rows(feature: FeatureSummary, classes: list[str]) -> list[list[str]]:
    if feature.spreads:
        spreads = map(feature.spreads.get, classes)
        cells = [
            f"{_rounded(s.mean, 4)} ± {_rounded(s.variance**0.5, 3)}" if s else "" for s in spreads
        ]
        return [["mean ± sd", *cells]]
    return [
        [value.name, *(f"{value.shares.get(name, 0):.1%}" for name in classes)]
        for value in feature.values
    ]


def _rounded(value: float, digits: int) -> str:
    """Thousands are written out."""
    return f"{value:,.0f}" if 999 <= abs(value) < 1e12 else f"{value:.{digits}g}"
