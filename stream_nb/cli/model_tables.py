"""A model's summary, for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from stream_nb.cli.console import printable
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
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for heading in ("feature", "influence", "value", *classes):
            table.add_column(Text(printable(heading)), overflow="fold")
        table.add_row("", "", "examples", *(f"{counts[name]:,}" for name in classes))
        for feature in features:
            lead = [feature.name, f"{feature.influence:.3f}"]
            for cells in _rows(feature, classes) or [["nothing learned"]]:
                table.add_row(*(Text(printable(cell)) for cell in lead + cells))
                lead = ["", ""]
        console.print(table)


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
