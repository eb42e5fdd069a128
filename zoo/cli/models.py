"""`zoo models`."""

from typing import Annotated, Any

import typer

from zoo.cli.shared import Json, print_json, print_table
from zoo.plugin.contract import Model
from zoo.plugin.registry import Namespace, registry


def models(
    name: Annotated[str | None, typer.Argument(help="Show this model's settings.")] = None, json: Json = False
) -> None:
    """List the installed models, detectors and export formats, and any plugin that failed to load."""
    found = registry()
    if name is not None:
        about = _describe(found.models[name], found.models.package(name))
        return print_json(about) if json else _print_model(about)
    kinds: dict[str, Namespace[Any]] = {
        "models": found.models,
        "detectors": found.detectors,
        "exporters": found.exporters,
    }
    listing = {
        key: [
            {"name": item.name, "package": package, "summary": item.summary}
            for _, claims in sorted(namespace.claims.items())
            for package, item in claims.items()
        ]
        for key, namespace in kinds.items()
    }
    listing["failures"] = [
        {"plugin": failure.plugin, "package": failure.package, "error": failure.error}
        for failure in found.failures + found.clashes()
    ]
    if json:
        return print_json(listing)
    headings = {
        "models": "model",
        "detectors": "detector",
        "exporters": "export format",
        "failures": "not usable",
    }
    for key, rows in listing.items():
        if rows:
            print_table([headings[key], *list(rows[0])[1:]], (list(row.values()) for row in rows))
    return None


def _describe(model: Model, package: str) -> dict[str, Any]:
    schema = model.settings.model_json_schema()["properties"]
    settings = [
        {
            "name": name,
            "default": schema[name].get("default"),
            "choices": schema[name].get("enum"),
            "help": field.description,
        }
        for name, field in model.settings.model_fields.items()
    ]
    about = {"name": model.name, "package": package, "summary": model.summary}
    declared = {"tasks": model.tasks, "uses": model.uses, "defaults": dict(model.defaults)}
    return about | declared | {"missing": model.missing(model.settings()), "settings": settings}


def _print_model(about: dict[str, Any]) -> None:
    print(f"{about['name']} ({about['package']}): {about['summary']}")
    print(f"Tasks: {', '.join(about['tasks'])}. Covariates: {', '.join(about['uses']) or 'none'}.")
    if about["defaults"]:
        print(f"Trains with: {', '.join(f'{name}={value}' for name, value in about['defaults'].items())}.")
    if about["missing"]:
        print(f"Not ready: it lacks {about['missing']}.")
    rows = [
        [s["name"], s["default"], "|".join(map(str, s["choices"] or ())), s["help"]]
        for s in about["settings"]
    ]
    if rows:
        print_table(["--set", "default", "choices", "meaning"], rows)
