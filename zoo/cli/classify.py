"""`zoo classify`."""

from typing import Annotated, Any

import typer

from zoo.cli.shared import Output, RunFolder, check_outputs, emit, open_run, print_json, with_options
from zoo.data.options import FileOptions
from zoo.messages import InputError, log
from zoo.urls import without_credentials


@with_options(FileOptions)
def classify(
    data: Annotated[str, typer.Argument(help="A table or a .ts file, with or without labels.")],
    run: RunFolder = None,
    output: Output = None,
    json: Annotated[bool, typer.Option("--json", help="Print how well DATA's own labels were met.")] = False,
    **options: Any,
) -> None:
    """Give each series in DATA a class and probabilities, or a number."""
    from zoo.tasks.classify.predict import HEADINGS

    opened = open_run(run)
    check_outputs([data], opened, output)
    answers = opened.classify_rows(data, **options)
    scores, label = answers.scores(), answers.cases.label
    if json and not scores:
        name = without_credentials(data)
        raise InputError(f"--json gives the accuracy, but {name} has no {label.column!r} to measure it by.")
    if scores:
        figures = ", ".join(
            f"{HEADINGS[name]} {value:.4g}" for name, value in scores.items() if value is not None
        )
        log.info(f"Against the labels of {answers.cases.labelled.sum():,} series: {figures}.")
    if output or not json:
        emit(answers.table(), output)
    if json:
        print_json(answers.figures())
