"""`zoo inspect`."""

from typing import Annotated, Any

import typer

from zoo.cli.shared import DATA_HELP, Json, Output, Plot, print_json, print_table, with_options
from zoo.data.options import DataOptions
from zoo.messages import log


@with_options(DataOptions)
def inspect(
    data: Annotated[str, typer.Argument(help=DATA_HELP)],
    output: Output = None,
    plot: Plot = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Show how DATA is read and what is in it. -o writes it as a clean long table."""
    from zoo.evaluation import inspection

    found = inspection.inspect(data, output, plot, **options)
    (print_json if json else _print)(found)
    for path in filter(None, (output, plot)):
        log.info(f"Wrote {path}.")


def _print(found: dict[str, Any]) -> None:
    lengths, gaps, seasons = found["lengths"], found["gaps"], found["seasons"]
    length = f"{lengths['min']:,} to {lengths['max']:,} steps, median {lengths['median']:,.0f}"
    facts = {
        "Columns": "; ".join(
            f"{role}: {', '.join(names)}" for role, names in found["columns"].items() if names
        ),
        "Series": f"{found['series']:,}, in {found['rows']:,} rows",
        "Frequency": ", ".join(filter(None, (found["frequency"], found["zone"]))),
        "Times": f"{found['first_time']} to {found['last_time']}",
        "Lengths": length if lengths["min"] < lengths["max"] else f"{lengths['max']:,} steps",
        "Gaps": f"{gaps['count']:,}, of {gaps['steps']:,} steps in all" if gaps["count"] else "none",
        "Future": f"up to {found['future_steps']:,} steps without a target" if found["future_steps"] else "",
        "Seasons": f"found: {_numbers(seasons['found'])}; of the calendar: {_numbers(seasons['calendar'])}",
    }
    if found["notes"]:
        print("How it was read", *(f"  {note}" for note in found["notes"]), "", sep="\n")
    print(*(f"{name:<10} {fact}" for name, fact in facts.items() if fact), sep="\n")
    figures = ("missing", "zeros", "negatives", "outliers", "min", "median", "max")
    print_table(
        ("target", *figures), ([target["name"], *map(target.get, figures)] for target in found["targets"])
    )
    for target in found["targets"]:
        for odd in target["worst_outliers"]:
            print(f"Outlier in {target['name']}: {odd['value']:g} at {odd['ds']}, series {odd['unique_id']}")
    if found["covariates"]:
        about = ("role", "categories", "missing", "correlation")
        print_table(
            ("covariate", *about), ([one["name"], *map(one.get, about)] for one in found["covariates"])
        )
    if found["sampled_series"] <= found["series"] / 2:
        print(f"Outliers, seasons and covariates were measured on {found['sampled_series']:,} of the series.")


def _numbers(values: list[int]) -> str:
    return ", ".join(map(str, values)) or "none"
