"""`isoboost report`, and the page of `train --report`."""

from argparse import Namespace
from typing import Any

from .._core.matrix import DMatrix
from .._io.files import write_file
from .._report.page import Report, make_report, require_extra
from .._report.subject import Subject
from .arguments import UsageError
from .baseline import Fields
from .compare import comparison_json
from .inputs import Model
from .labelled import read_labelled
from .output import check_outputs, print_fields, to_json
from .targets import Labels
from .waterfall import date_features


def report(arguments: Namespace) -> None:
    check_report(arguments.output, "--output")
    check_outputs([arguments.output], [arguments.model, arguments.data])
    rows = read_labelled(arguments.model, arguments)
    page = write_report(
        arguments.output,
        rows.model,
        rows.matrix,
        rows.labels,
        targets=rows.targets,
        positive=arguments.positive,
    )
    if arguments.json:
        scores = {name: comparison_json(score) for name, score in page.scores.items()}
        found = {"summary": page.summary, "warnings": page.warnings, "scores": scores}
        print(to_json({**found, "report": arguments.output}))
    else:
        print_fields([*report_fields(page.summary, page.warnings), ("report", arguments.output)])


def check_report(path: str | None, option: str) -> None:
    """Finds out, before any work, whether it can be made."""
    if path is not None:
        if not path.lower().endswith((".html", ".htm")):
            raise UsageError(f"{option} is {path!r}, but must end in .html.")
        require_extra("A report")


def write_report(path: str, model: Model, matrix: DMatrix, labels: Labels, **known: Any) -> Report:
    """`known` are further fields of the Subject."""
    subject = Subject(
        model.booster,
        matrix,
        model.feature_names(),
        classes=model.recipe.classes,
        source=labels.source,
        dates=date_features(model),
        query_names=labels.query_names(),
        **known,
    )
    page = make_report(subject)
    write_file(path, page.html.encode())
    return page


def report_fields(summary: str, warnings: list[str]) -> Fields:
    return [("summary", summary), *(("caution", warning) for warning in warnings)]
