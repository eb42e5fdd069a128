"""What the protocols share: the models, the limits, and the one path from tensors to tensors."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import Response

from zoo.runtime.signature import Arrays
from zoo.serve.batching import Scheduler
from zoo.serve.models import Catalog, Version
from zoo.serve.options import ServeOptions
from zoo.serve.protocols.tensors import check_shapes

Form = TypeVar("Form")


@dataclass(frozen=True)
class Service:
    catalog: Catalog
    options: ServeOptions
    scheduler: Scheduler = field(default_factory=Scheduler)

    def version(self, request: Request) -> Version:
        """The one that the URL names, or else the newest."""
        return self.catalog.version(request.path_params["name"], request.path_params.get("version"))

    async def answer(
        self,
        request: Request,
        read: Callable[[Version, bytes], tuple[Arrays, Form]],
        write: Callable[[Version, Arrays, Form], Response],
    ) -> Response:
        """`read` gives the inputs, in the signature's order, and what `write` must know of the request."""
        version, body = self.version(request), await request.body()
        inputs, form = await self.scheduler.by_size(len(body), read, version, body)
        check_shapes(version.engine.signature, inputs, self.options)
        outputs = await self.scheduler.predict(version, inputs)
        size = sum(values.nbytes for values in outputs.values())
        return await self.scheduler.by_size(size, write, version, outputs, form)


def service_of(request: Request) -> Service:
    return request.app.service
