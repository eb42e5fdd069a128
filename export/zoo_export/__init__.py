"""The built-in export formats, registered as any other plugin's are."""

from zoo import Exporter, hookimpl


@hookimpl
def zoo_exporters() -> list[Exporter]:
    return [
        Exporter(
            "onnx",
            "zoo_export.onnx_file:write",
            summary="One file for onnxruntime, Triton, a browser or any language.",
            suffix=".onnx",
        ),
        Exporter(
            "savedmodel",
            "zoo_export.savedmodel:write",
            summary="A folder of numbered versions for TensorFlow Serving.",
            suffix="-savedmodel",
        ),
        Exporter(
            "mlflow",
            "zoo_export.mlflow_model:write",
            summary="An MLflow model that takes a table and returns one.",
            suffix="-mlflow",
        ),
    ]
