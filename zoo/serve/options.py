"""What a user can say about the server."""

import ipaddress

from pydantic import Field, model_validator

from zoo.declared import FrozenModel


class ServeOptions(FrozenModel):
    host: str = "127.0.0.1"
    """The address to listen on. Any but the loopback needs a token, or --allow-anonymous."""
    port: int = Field(8000, ge=0, le=65_535)
    """The port; 0 picks a free one."""
    token: str | None = Field(None, repr=False)
    """What callers must send as 'Authorization: Bearer TOKEN'. Better set as ZOO_TOKEN."""
    allow_anonymous: bool = False
    """Answer anyone who can reach the address, under any host name, without a token."""
    with_history: bool = False
    """Let callers send only new rows, which are joined to the readings that a run holds and can show them."""
    workers: int = Field(1, ge=1, le=256)
    """Processes, each with its own copy of the models."""
    threads: int = Field(1, ge=1, le=256)
    """Threads for one call of a model. More help only large models."""
    max_body: float = Field(16, gt=0)
    """The largest request, in megabytes."""
    max_batch: int = Field(10_000, ge=1)
    """The most series in a request."""
    max_history: int = Field(100_000, ge=1)
    """The most steps in one series."""
    max_pending: int = Field(256, ge=1)
    """The most requests that a worker holds at once. Any more get 429."""
    access_log: bool = True
    """Write a line for each request to standard error."""

    @model_validator(mode="after")
    def _requires_a_token(self) -> "ServeOptions":
        if not (is_loopback(self.host) or self.token or self.allow_anonymous):
            raise ValueError(
                f"Other machines can reach {self.host!r}. Set ZOO_TOKEN to a secret that callers must send, "
                "or add --allow-anonymous"
            )
        if self.token == "":
            raise ValueError("The token is empty. Give a secret, or leave it out")
        return self

    @property
    def max_bytes(self) -> int:
        return int(self.max_body * 2**20)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
