"""`zoo export`."""

from pathlib import Path
from typing import Annotated

import typer

from zoo.cli.shared import RunFolder, open_run


def export(
    format: Annotated[
        str, typer.Option(help="onnx, savedmodel, mlflow, or a format from a plugin.")
    ] = "onnx",
    run: RunFolder = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file or folder to write.")
    ] = None,
    bundle: Annotated[
        bool, typer.Option("--bundle", help="Write the folder that Triton or TensorFlow Serving mounts.")
    ] = False,
    quantize: Annotated[
        bool,
        typer.Option(
            "--quantize", help="8-bit weights: a large model shrinks to a quarter, and runs faster."
        ),
    ] = False,
) -> None:
    """Export a run as one model, for another program to run. It is checked before it is written."""
    print(open_run(run).export(format, output, bundle=bundle, quantize=quantize))
