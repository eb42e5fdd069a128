"""`Run` and `load`: a trained model, and all that is done with one."""

import inspect
import tempfile
from collections.abc import Generator, Mapping
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Unpack, overload

from zoo.atomic import refuse_to_replace
from zoo.data import store
from zoo.data.future import Plan
from zoo.data.history import with_stored_history
from zoo.data.options import FileOptions
from zoo.data.panel import Panel
from zoo.distributed.jobs import on_cluster, run_jobs
from zoo.keywords import FileKeywords, ForecastKeywords
from zoo.messages import InputError, listed, log
from zoo.plugin.registry import registry, resolve
from zoo.runtime import folder, weights
from zoo.runtime.bulk import forecast_jobs
from zoo.runtime.engine import OnnxEngine
from zoo.runtime.forecast_plan import open_plan
from zoo.runtime.manifest import RunManifest
from zoo.runtime.options import ForecastOptions
from zoo.runtime.plausibility import require_same_tensors
from zoo.runtime.predictor import DEFAULTS, Forecast, Predictor
from zoo.runtime.signature import Signature
from zoo.tasks import task_named
from zoo.tasks.classify.predict import ClassificationResult, classify
from zoo.tasks.forecast.totals_export import WholeHierarchy
from zoo.training import planning
from zoo.types import Data, Frame, Frame_co

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRAPH_FORMATS = ("onnx", "savedmodel")
"""The exports that are a graph alone, which must therefore sum and reconcile any totals itself."""


class Run(Generic[Frame_co]):
    """A trained model. Get one from `zoo.train` or `zoo.load`.

    It can be pickled and copied, and in a notebook it shows its report.

    Example:
        >>> run = zoo.train("sales.csv", model="ets", horizon=12)
        >>> run.forecast(quantiles=0.95)
        >>> run.export("onnx", "sales.onnx")
    """

    def __init__(self, manifest: RunManifest, files: Mapping[str, bytes], path: Path | None = None) -> None:
        self.manifest, self.files, self.path = manifest, files, path

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy holds the files themselves, and opens its own graph, so it needs no folder."""
        files = {name: self.files[name] for name in self.files if name != folder.REPORT}
        report = {folder.REPORT: page} if (page := self._report()) else {}
        return Run, (self.manifest, files | report, self.path)

    def _repr_html_(self) -> str | None:
        from zoo.report.page import as_iframe

        page = self._report()
        return as_iframe(page) if page else None

    def _report(self) -> bytes | None:
        try:
            return self.files.get(folder.REPORT)
        except InputError:  # It was deleted or edited, and nothing else rests on it.
            return None

    def __repr__(self) -> str:
        task = (
            f"horizon {self.signature.horizon}" if self.signature.task == "forecast" else self.signature.task
        )
        return f"<zoo.Run {self.name}: {self.signature.model}, {task}>"

    @property
    def name(self) -> str:
        """The name of the run's folder, or else of its model."""
        return self.path.resolve().name if self.path else self.manifest.config.model

    @cached_property
    def signature(self) -> Signature:
        """The task, horizon and context, and the tensors that the graph takes and gives."""
        return self.manifest.config.signature()

    @property
    def onnx(self) -> bytes | None:
        """The graph as it was converted and verified in training, if it could be."""
        return self.files.get(folder.ONNX)

    @cached_property
    def graph(self) -> Any:
        """The Keras graph. This needs TensorFlow and the model's plugin; predicting needs neither."""
        planning.require_plugins(self.manifest.config)
        import zoo.graph  # noqa: F401  loads TensorFlow quietly, before a task's module imports it

        graph = task_named(self.signature.task).build_graph(self.manifest.config)
        graph.restore(weights.from_files(self.files), self.manifest.weight_order)
        if not self.manifest.weight_order and self.signature.task == "forecast":
            log.info(
                f"The run {self.name} is of an earlier format, and its graph was rebuilt with today's rules. "
                "That differs from its stored graph only for a history with a glitch, a new level, a bound, "
                "or no change at all."
            )
        return graph

    @cached_property
    def predictor(self) -> Predictor:
        model: Path | bytes | None
        if isinstance(self.files, folder.Files) and folder.ONNX in self.files:
            model = self.files.path(folder.ONNX)  # Opened by its path, a large model is in memory once.
        else:
            model = self.onnx
        if not model:
            return Predictor(self.signature, self.graph.predict)
        engine = OnnxEngine(model)
        if self.signature.task != "detect":  # an older scorer's graph has other outputs than today's
            require_same_tensors(self.signature, engine.signature)
        return Predictor(self.signature, engine)

    @cached_property
    def last_window(self) -> Panel:
        """The end of each training series."""
        self.signature.require("forecast", "detect")
        return store.panel_from_bytes(self.files[folder.WINDOW], self.signature.table)

    def read(self, data: Any, options: FileOptions = DEFAULTS, any_length: bool = False) -> Panel:
        """Read a table as the run's own was read, and join it to the stored history that it continues.

        A series that fills the context by itself is not joined, unless `any_length`.
        """
        panel, context = self.predictor.read(data, options), self.signature.context
        has_history = folder.WINDOW in self.files and self.signature.continues
        if not has_history or not (any_length or (panel.lengths < context).any()):
            return panel
        joined = with_stored_history(self.last_window, panel, context, any_length)
        for note in joined.notes[len(panel.notes) :]:
            log.info(note)
        return joined

    @overload
    def forecast(
        self,
        data: None = None,
        future_data: None = None,
        against: Data[Any] | None = None,
        **options: Unpack[ForecastKeywords],
    ) -> Frame_co: ...

    @overload
    def forecast(
        self,
        data: None = None,
        future_data: Data[Frame] = ...,
        against: Data[Any] | None = None,
        **options: Unpack[ForecastKeywords],
    ) -> Frame: ...

    @overload
    def forecast(
        self,
        data: Data[Frame] | None,
        future_data: Data[Any] | None = None,
        against: Data[Any] | None = None,
        **options: Unpack[ForecastKeywords],
    ) -> Frame: ...

    def forecast(
        self,
        data: Any = None,
        future_data: Any = None,
        against: Any = None,
        **options: Unpack[ForecastKeywords],
    ) -> Any:
        """Forecast past the end of each series.

        Args:
            data: The history, as a path or a table. By default, the end of the training data.
            future_data: The plan: covariates that are known ahead, and any new products.
            against: Another plan. Its forecast is added as `against`, and the difference as `effect`.
            **options: Such as `horizon`, `quantiles` and `components`.

        Returns:
            A row for each series and step: `unique_id`, `ds`, `forecast` and the quantiles. The table is of
            the kind of `data`, or else of `future_data`, or else of the training data.

        Example:
            >>> run = zoo.train("shops.csv", model="tcn", horizon=7, target="sales", future="price")
            >>> run.forecast(future_data="prices.csv", quantiles=[0.05, 0.95], components=True)
        """
        return self.forecast_rows(data, future_data, against, **options).table(self._like(data, future_data))

    def forecast_rows(
        self,
        data: Data[Any] | None = None,
        future_data: Data[Any] | None = None,
        against: Data[Any] | None = None,
        **options: Unpack[ForecastKeywords],
    ) -> Forecast:
        """The same as `forecast`, as arrays, with the history that they follow."""
        panel, chosen, plan = self._request(data, future_data, options)
        rows = self.predictor.forecast(panel, chosen, plan)
        if against is None:
            return rows
        other = self._plan(against, panel, chosen)
        return rows.against(self.predictor.forecast(panel, chosen.replace(components=False), other))

    def forecast_shards(
        self,
        data: Data[Any] | None = None,
        future_data: Data[Any] | None = None,
        cluster: str | None = None,
        **options: Unpack[ForecastKeywords],
    ) -> Generator[Forecast, None, None]:
        """Forecast in parts of whole series, so that the result need not fit in memory.

        Args:
            data: As for `forecast`.
            future_data: As for `forecast`.
            cluster: Spread the parts with Ray: `local`, or a cluster's address.
            **options: As for `forecast`.

        Yields:
            Each part as a `zoo.Forecast`.

        Example:
            >>> rows = sum(len(part.table()) for part in run.forecast_shards(future_data="prices.csv"))
        """
        if cluster and folder.ONNX not in self.files:
            raise InputError("Only a run with an ONNX graph can forecast on a cluster. Leave out --cluster.")
        request = self._request(data, future_data, options)
        with on_cluster(cluster):
            yield from run_jobs(forecast_jobs(self.predictor, *request, self.onnx if cluster else None))

    def _request(
        self, data: Any, future: Any, options: ForecastKeywords
    ) -> tuple[Panel, ForecastOptions, Any]:
        chosen = ForecastOptions.parse(options) if options else DEFAULTS
        if data is None and not self.signature.reads_history:
            data, future = future, None
        panel = self._panel(data, chosen)
        return panel, chosen, self._plan(future, panel, chosen)

    def _plan(self, future: Any, panel: Panel, options: ForecastOptions) -> Plan | None:
        """Open a plan. A trained series is not taken for a new product, even if the data leaves it out."""
        trained = self.last_window.ids if future is not None and folder.WINDOW in self.files else ()
        return open_plan(future, panel, options, trained)

    def _like(self, *tables: Any) -> object:
        """A table of the kind to answer with: that of the first one given, or else of the training data."""
        given = [table for table in tables if table is not None]
        if given or not self.manifest.pandas or not find_spec("pandas"):
            return given[0] if given else None
        import pandas as pd

        return pd.DataFrame()

    @overload
    def plot(
        self,
        path: None = None,
        data: Data[Any] | None = None,
        future_data: Data[Any] | None = None,
        **options: Unpack[ForecastKeywords],
    ) -> "Figure": ...

    @overload
    def plot(
        self,
        path: str | Path,
        data: Data[Any] | None = None,
        future_data: Data[Any] | None = None,
        **options: Unpack[ForecastKeywords],
    ) -> Path: ...

    def plot(
        self,
        path: str | Path | None = None,
        data: Any = None,
        future_data: Any = None,
        **options: Unpack[ForecastKeywords],
    ) -> "Figure | Path":
        """Draw the forecast of a few series, and with `components=True` its parts.

        Args:
            path: A PNG, SVG or PDF file to write.
            data: As for `forecast`.
            future_data: As for `forecast`.
            **options: As for `forecast`.

        Returns:
            The path, or without one the matplotlib figure.

        Example:
            >>> run.plot("parts.png", future_data="prices.csv", components=True)
        """
        from zoo.report.forecast import draw_forecast

        path = None if path is None else Path(path)
        refuse_to_replace(path, data, future_data, self.path)
        figure = draw_forecast(self.forecast_rows(data, future_data, **options), path)
        return path or figure

    def classify(self, data: Data[Frame], **options: Unpack[FileKeywords]) -> Frame:
        """Give each series a class, or a number. The run must be of `task="classify"` or `"regress"`.

        Args:
            data: A long table, a .ts file, or an array of cases.
            **options: How to read a file.

        Returns:
            A row for each series: its `label`, and for a classifier the probability of each class.

        Example:
            >>> classifier = zoo.train("machines.csv", task="classify", id="machine", label="state")
            >>> classifier.classify("machines.csv")
        """
        return self.classify_rows(data, **options).table(like=data)

    def classify_rows(self, data: Data[Any], **options: Unpack[FileKeywords]) -> ClassificationResult:
        """The same as `classify`, as arrays, with their accuracy if `data` has labels."""
        self.signature.require("classify", "regress")
        return classify(self.predictor, data, FileOptions.parse(options))

    @overload
    def template(self, data: None = None, **options: Unpack[ForecastKeywords]) -> Frame_co: ...

    @overload
    def template(self, data: Data[Frame], **options: Unpack[ForecastKeywords]) -> Frame: ...

    def template(self, data: Any = None, **options: Unpack[ForecastKeywords]) -> Any:
        """The table of known-ahead covariates to fill in and give as `future_data`.

        Args:
            data: As for `forecast`.
            **options: As for `forecast`.

        Returns:
            A row for each series and step ahead. Prices hold their last known value.

        Example:
            >>> run.forecast(future_data=run.template().with_columns(price=9.5))
        """
        return self.template_rows(data, **options).table(self._like(data))

    def template_rows(self, data: Data[Any] | None = None, **options: Unpack[ForecastKeywords]) -> Forecast:
        """The same as `template`, as arrays."""
        chosen = ForecastOptions.parse(options)
        return self.predictor.template(self._panel(data, chosen), chosen)

    def _panel(self, data: Any, options: ForecastOptions) -> Panel:
        self.signature.require("forecast")
        if data is not None:
            return self.read(data, options, any_length=options.origin is not None)
        if options.origin is not None or not self.signature.continues:
            raise InputError("Give the data to forecast: a run keeps only the last window of each series.")
        if not self.last_window.lengths.any():
            raise InputError("Give the data to forecast: this run had too many series to keep their history.")
        return self.last_window

    def save(self, path: str | Path | None = None, overwrite: bool = False) -> Path:
        """Write the run to a folder, which appears whole or not at all.

        Args:
            path: The folder. Default: a new one under `runs/`.
            overwrite: Replace a run that is there.

        Returns:
            The folder.

        Example:
            >>> run.save("runs/shops")
        """
        model = self.manifest.options.get("model", "auto")
        path = folder.new_folder(model) if path is None else Path(path)
        folder.save_run(path, self.manifest, self.files, overwrite)
        self.path = path
        return path

    def export(
        self,
        format: str = "onnx",
        path: str | Path | None = None,
        *,
        bundle: bool = False,
        quantize: bool = False,
        **options: Any,
    ) -> Path:
        """Write the model in a format, once the written file has been run and agrees with the model.

        Args:
            format: `onnx`, `savedmodel`, `mlflow`, or a plugin's format from `zoo models`.
            path: The file or folder to write. Default: named after the run.
            bundle: Write a folder that is ready for Triton or TF Serving.
            quantize: Store the weights in 8 bits.
            **options: Those that a plugin's format takes.

        Returns:
            What was written.

        Example:
            >>> run.export("onnx", "shops.onnx")
        """
        exporter = registry().exporters[format]
        # A switch is passed on only if it is set, since a plugin's format need not know it.
        options |= {name: True for name, asked in {"bundle": bundle, "quantize": quantize}.items() if asked}
        suffix = f"-{format}-bundle" if bundle else exporter.suffix
        path = Path(path if path is not None else self.name + suffix)
        folder.refuse_inside_run(path / folder.MANIFEST)  # the path itself may be a run
        write = resolve(exporter.write)
        try:
            inspect.signature(write).bind(self, path, **options)
        except TypeError:
            raise InputError(
                f"The format {format!r} cannot be written with {listed(options) or 'no options'}."
            ) from None
        whole = self.signature.totals and format in GRAPH_FORMATS
        return write(WholeHierarchy(self) if whole else self, path, **options)

    def convert(self) -> bytes:
        """The run's own graph in ONNX, verified: what a run stores, and predicts with."""
        with tempfile.TemporaryDirectory() as scratch:
            return resolve(registry().exporters["onnx"].write)(self, Path(scratch, folder.ONNX)).read_bytes()


def load(path: str | Path | None = None) -> Run:
    """Open a saved run. This executes nothing of the run's, and loads no TensorFlow.

    Args:
        path: The run's folder, or its name under `runs/`. Default: the latest.

    Returns:
        The run.

    Example:
        >>> zoo.load("runs/sales").forecast()
    """
    found = folder.find_run(path)
    return Run(*folder.open_run(found), found)
