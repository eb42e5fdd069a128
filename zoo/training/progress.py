"""A progress bar on standard error, when that is a terminal."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from zoo.messages import log


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done."""
    beside_others = threading.current_thread() is not threading.main_thread()
    if beside_others or not sys.stderr.isatty() or not log.isEnabledFor(logging.INFO):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(escape(label), total=1)
        yield lambda done: bar.update(task, completed=done)
