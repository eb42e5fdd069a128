"""The predictor for one request: within the server's limits, and with a run's history only by consent."""

from typing import Any

from zoo.data.history import continuing, with_stored_history
from zoo.data.options import FileOptions
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.messages import InputError, listed, log
from zoo.runtime.forecast_plan import steps_ahead
from zoo.runtime.inputs import InputBuilder, batch_size
from zoo.runtime.options import ForecastOptions
from zoo.runtime.predictor import DEFAULTS, Predictor
from zoo.runtime.signature import Arrays
from zoo.serve.protocols.tensors import check_sizes, output_size
from zoo.serve.service import Service
from zoo.serve.versions import Version


class RequestPredictor(Predictor):
    """Answers one table. Once that is read, it is in `panel`."""

    def __init__(self, service: Service, version: Version, options: ForecastOptions) -> None:
        signature = version.engine.signature
        super().__init__(signature, version.engine if signature.task == "forecast" else self._watched_engine)
        self.service, self.version, self.options = service, version, options

    def predict(
        self, panel: Panel, windows: Windows, horizon: int | None = None, components: bool = False
    ) -> Arrays:
        """Counts the caller's inputs once. The graph may also be run on altered or fed-back ones."""
        outputs = super().predict(panel, windows, horizon, components)
        build = InputBuilder(self.signature, panel)
        for batch in windows.batches(batch_size(self.signature)):
            self._watch(build(batch))
        return outputs

    def _watched_engine(self, inputs: Arrays) -> Arrays:
        outputs = self.version.engine(inputs)
        self._watch(inputs)
        return outputs

    def _watch(self, inputs: Arrays) -> None:
        if self.service.monitor.add(self.version, inputs):
            self.service.monitor.flush()

    def read(self, source: Any, options: FileOptions = DEFAULTS) -> Panel:
        self.panel = self._with_history(super().read(source, options))
        return self.panel

    def admit(self, panel: Panel) -> None:
        self.panel, longest = panel, int(panel.lengths.max())
        check_sizes(self.signature, len(panel), longest, self._reply_size(panel), self.service.options)

    def _reply_size(self, panel: Panel) -> int:
        """About how many values the reply will hold."""
        signature, options = self.signature, self.options
        if signature.task == "detect":
            return 3 * panel.target.size  # a forecast, a score and a flag for each reading
        if signature.label:
            return output_size(signature, len(panel), 0)
        if signature.reads_history:
            steps = len(panel) * max(steps_ahead(signature, panel, options), signature.horizon)
        else:
            steps = int(panel.sizes.sum())
        parts = 4 + len(signature.table.covariates) if options.components else 0
        columns = 1 + len(signature.levels) + len(options.quantiles or ()) + parts
        return steps * columns * len(signature.table.targets)

    def _with_history(self, panel: Panel) -> Panel:
        """Join rows that continue the run's own to its history, or refuse to forecast from them alone."""
        stored, context = self.version.history, self.signature.context
        if stored is None:
            return panel
        if self.service.options.with_history:
            joined = with_stored_history(stored, panel, context, self.options.origin is not None)
            for note in joined.notes[len(panel.notes) :]:
                log.info(note)
            return joined
        if (short := continuing(stored, panel, context)).any():
            raise InputError(
                f"The rows of {listed(panel.ids[short])} continue the data that the model was trained on, "
                f"and are too few by themselves. Send the last {context:,} steps of each series, or start "
                "the server with `zoo serve --with-history`."
            )
        return panel
