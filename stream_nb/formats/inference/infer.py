"""From files to the plan of a config: is this a table, a table with late labels, or a log?"""

from collections.abc import Sequence
from dataclasses import replace

from stream_nb.columns.fields import Fields
from stream_nb.columns.values import FLAGS, fold
from stream_nb.errors import ConfigError
from stream_nb.formats.files.source import locate
from stream_nb.formats.files.table import listed, plain
from stream_nb.formats.inference.activity_log import has_only_label_rows, plan_log
from stream_nb.formats.inference.event_types import names_churn
from stream_nb.formats.inference.kinds import BAD_NAME, is_field_name
from stream_nb.formats.inference.plan import Plan, Setting
from stream_nb.formats.inference.ready_table import plan_late_labels, plan_table
from stream_nb.formats.inference.roles import find_id, find_time, find_type, is_sparse
from stream_nb.formats.inference.sample import Sample, too_many_classes
from stream_nb.formats.inference.sampling import Request, read_sample, spelled_as_in
from stream_nb.formats.inference.time_columns import require_format
from stream_nb.formats.inference.timelines import require_file
from stream_nb.model.kind_inference import ENOUGH_ROWS

_USE_LABEL = "If it is a table with a class in each row, name that column with --label"


def infer(request: Request) -> Plan:
    _check(request)
    plan = _plan(request)
    if envelope := plan.sample.envelope:
        plan.events["envelope"] = Setting(envelope, "fields are those of the row inside it")
    return plan


def _plan(request: Request) -> Plan:
    if request.label and not (request.labels or request.files[1:]):
        return _from_labelled_file(request, request.label)
    for path in filter(None, [*request.files, request.labels]):
        require_file(path)
    samples = [read_sample(request, path, None, request.columns) for path in request.files]
    samples.sort(key=lambda sample: -sample.total)  # the log, and then what is known of customers
    main = samples[0]
    others = [read_sample(request, request.labels, None, None)] if request.labels else []
    fields = _log_fields(request, main, [*samples[1:], *others])
    labels = _read_labels(request, others or samples, fields) if request.label or others else None
    if labels:
        fields = fields._replace(label=labels.label)
    else:
        _refuse_labelled_table(request, main)
    is_table = len(samples) == 1 and not (request.type or (fields.features and is_sparse(main)))
    if labels and is_table:
        return plan_late_labels(request, main, labels, fields)
    if plan := plan_log(request, samples, fields, labels.classes if labels else {}):
        return plan
    if labels and len(samples) == 1:
        return plan_late_labels(request, main, labels, fields)
    raise _no_log(main, f"hardly any {fields.id} comes back at a later {fields.time}")


def _check(request: Request) -> None:
    names = list(filter(None, [request.label, request.id, request.time, request.type]))
    if len(set(map(plain, names))) < len(names):
        raise ConfigError("--id and --label must name different columns, as must --time and --type")
    if request.churn and (request.label or request.labels):
        raise ConfigError("--churn makes labels of events, so it goes without --label and --labels")
    paths = [path.resolve() for path in filter(None, [*request.files, request.labels])]
    if len(set(paths)) < len(paths):
        raise ConfigError("a file is named twice, so its events would count twice")


def _from_labelled_file(request: Request, label: str) -> Plan:
    sample = read_sample(request, request.files[0], label, request.columns)
    label = _checked_label(sample)
    id_field, time = _given(sample, request.id, "id"), _given(sample, request.time, "time")
    if 2 * sum(sample.classes.values()) < sample.total:
        names = [name for name in sample.columns if name != label]
        who = id_field or find_id(sample, names)
        if who and (when := time or find_time(sample, names, who)):
            fields = _log_fields(request, sample, [])._replace(label=label)
            if has_only_label_rows(sample, who, when, next(iter(fields.features), None)):
                plan = plan_log(request, [sample], fields, sample.classes)
                return plan or plan_late_labels(request, sample, sample, fields)
    if request.type:
        raise ConfigError(f"--type is for a log, in which {label} would be on rows of its own")
    if request.time_format and not time:
        raise ConfigError("--time-format needs --time, the column that is written so")
    time_format = _time_format(request, time, [sample]) if time else None
    return plan_table(sample, Fields({}, label, id_field, time, time_format=time_format))


def _log_fields(request: Request, sample: Sample, others: Sequence[Sample]) -> Fields:
    """The id and the time, which all the files must have, and the type as the only feature."""
    names = [name for name in sample.columns if name != sample.label]
    id_field = _given(sample, request.id, "id")
    id_field = id_field or find_id(sample, _shared(names, others)) or find_id(sample, names)
    if not id_field:
        raise _no_log(sample, "no column looks like a customer's id; name it with --id")
    time = _given(sample, request.time, "time")
    time = time or find_time(sample, _shared(names, others), id_field)
    if not (time := time or find_time(sample, names, id_field)):
        raise _no_log(sample, "no column looks like a time; name it with --time")
    for other in others:
        for name in (id_field, time):
            if not _shared([name], [other]):
                raise ConfigError(
                    f"{other.path} has no column {name}. The id and the time must go by the same "
                    f"names in every file.\nIts columns are {listed(other.columns, 100)}"
                )
    taken = id_field, time, sample.label
    type_field = _given(sample, request.type, "type") or find_type(sample, taken, request.churn)
    fields = Fields({type_field: "categorical"} if type_field else {}, None, id_field, time)
    time_format = _time_format(request, time, [sample, *others])
    return fields._replace(time_format=time_format, envelope=sample.envelope)


def _time_format(request: Request, time: str, samples: Sequence[Sample]) -> str | None:
    """One format must read all the files."""
    columns = [cells for s in samples for n, cells in s.columns.items() if plain(n) == plain(time)]
    cells = [cell for cells in columns for cell in cells.values()]
    return require_format(time, cells, request.time_format)


def _shared(names: Sequence[str], samples: Sequence[Sample]) -> list[str]:
    for sample in samples:
        form = plain if sample.is_table else str
        own = set(map(form, sample.columns))
        names = [name for name in names if form(name) in own]
    return list(names)


def _read_labels(request: Request, samples: Sequence[Sample], fields: Fields) -> Sample:
    """Count the classes in the first file that has the label."""
    label = request.label or _guess_label(samples[0], fields)
    path = next((each for each in samples if _shared([label], [each])), samples[0]).path
    quiet = replace(request, tell=lambda _: None)  # its bad rows have been told of
    sample = read_sample(quiet, path, label, None if request.labels else request.columns)
    _checked_label(sample)
    return sample


def _guess_label(sample: Sample, fields: Fields) -> str:
    keys = {plain(fields.id or ""), plain(fields.time or "")}
    names = [name for name, cells in sample.columns.items() if cells and plain(name) not in keys]
    if not names:
        raise ConfigError(
            f"{sample.path} has only an id and a time. Add a column with the class, "
            "such as churned with yes in each row"
        )
    flags = [n for n in names if all(fold(c) in FLAGS for c in sample.columns[n].values())]
    if len(flags or names) > 1:
        raise ConfigError(
            f"name the column of {sample.path} that holds the class with --label: {listed(names)}"
        )
    return (flags or names)[0]


def _checked_label(sample: Sample) -> str:
    assert sample.label
    if not sample.classes:
        raise _no_value(sample, sample.label)
    if len(sample.classes) > max(ENOUGH_ROWS, sum(sample.classes.values()) / 2):
        raise too_many_classes(sample.label, f"{len(sample.classes):,}")
    return sample.label


def _given(sample: Sample, name: str | None, role: str) -> str | None:
    if name := spelled_as_in(sample, name):
        if not is_field_name(name):
            raise ConfigError(f"{name} cannot be the {role}: {BAD_NAME}")
        if not sample.columns.get(name):
            raise _no_value(sample, name)
    return name


def _refuse_labelled_table(request: Request, sample: Sample) -> None:
    """Taking silence for churn would be wrong where a column says who churned."""
    for name, cells in sample.columns.items() if not request.churn else ():
        is_named = names_churn(name) or plain(name) in ("label", "target")
        if is_named and cells and all(fold(cell) in FLAGS for cell in set(cells.values())):
            raise ConfigError(
                f"{name} in {sample.path} looks like the label. Name it with --label; or, if this "
                "is a log in which a type of event means churn, name that with --churn"
            )


def _no_value(sample: Sample, name: str) -> ConfigError:
    return ConfigError(
        f"no row of {locate(sample.path)} has a value for {name}.\n"
        f"Its fields are {listed(sample.columns, 100)}"
    )


def _no_log(sample: Sample, why: str) -> ConfigError:
    return ConfigError(
        f"{locate(sample.path)} cannot be read as events over time: {why}.\n"
        f"{_USE_LABEL}.\nIts columns are {listed(sample.columns, 100)}"
    )
