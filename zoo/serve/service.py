"""What the protocols share: the models, the limits, and the one path from tensors to tensors."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import Response

from zoo.runtime.signature import Arrays
from zoo.serve.batching import Scheduler
from zoo.serve.models import Catalog
from zoo.serve.monitor import InputMonitor
from zoo.serve.options import ServeOptions
from zoo.serve.protocols.tensors import check_shapes
from zoo.serve.versions import Version

Form = TypeVar("Form")


@dataclass(frozen=True)
class Service:
    catalog: Catalog
    options: ServeOptions
    monitor: InputMonitor
    scheduler: Scheduler = field(default_factory=Scheduler)

    def version(self, request: Request) -> Version:
        """The version that the URL names, or else the newest."""
        return self.catalog.version(request.path_params["name"], request.path_params.get("version"))

    async def answer(
        self,
        request: Request,
        read: Callable[[Version, bytes], tuple[Arrays, Form]],
        write: Callable[[Version, Arrays, Form], Response],
    ) -> Response:
        """Answer a request for tensors, in the protocol that `read` and `write` speak.

        `read` returns the inputs, in the signature's order, and what `write` must know of the request.
        """
        version, body = self.version(request), await request.body()
        inputs, form = await self.scheduler.by_size(len(body), read, version, body)
        shapes = [values.shape for values in inputs.values()]
        if shapes != version.last_shapes:
            check_shapes(version.engine.signature, inputs, self.options)
            version.last_shapes[:] = shapes
        outputs = await self.scheduler.predict(version, inputs)
        if self.monitor.add(version, inputs):
            await self.scheduler.in_thread(self.monitor.flush)
        size = sum(values.nbytes for values in outputs.values())
        return await self.scheduler.by_size(size, write, version, outputs, form)


def service_of(request: Request) -> Service:
    return request.app.service
