"""`zoo serve` beside FastAPI around the same ONNX file; a CSV; a soak with a version swap. Linux only.

    python benchmarks/serving.py [--seconds 3] [--soak 100000]

The model is a `tcn` on the demo set, and each request is one series. Every server is one process on the
loopback address, and this script is the only caller. The CSV is 10 daily series of 500 steps.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import uvloop

import zoo

BIN, PEERS = Path(sys.executable).parent, Path(__file__).parent / "peers"
ROUTE = "/v1/models/model:predict"
TENSORS = f"POST {ROUTE} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n".encode()
TABLE = b"POST /models/daily/forecast HTTP/1.1\r\nHost: localhost\r\nAccept: text/csv\r\n"
MALFORMED = [
    b"{",
    b'{"inputs": [[1, null]]}',
    b'{"inputs": [[1], [1, 2]]}',
    b'{"instances": ["x"]}',
    b"\xff" * 900,
]
UVICORN = f"uvicorn --app-dir {PEERS} --port {{port}} --no-access-log"
SERVERS = {
    "zoo serve": "zoo serve --run {folder}/model --run {folder}/daily --port {port}",
    "FastAPI, `def`": f"{UVICORN} fastapi_server:threaded",
    "FastAPI, `async def`": f"{UVICORN} fastapi_server:on_loop",
}


class Server:
    def __init__(self, process: subprocess.Popen, port: int, body: bytes) -> None:
        self.process, self.port = process, port
        started = time.perf_counter()
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}{ROUTE}", body, {"Content-Type": "application/json"}
        )
        while True:
            try:
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
                    self.first_reply = json.load(reply)["outputs"]["forecast"]
                break
            except OSError:
                if process.poll() is not None or time.perf_counter() - started > 120:
                    raise
                time.sleep(0.01)
        self.ready = time.perf_counter() - started

    def _processes(self) -> list[Path]:
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [Path(f"/proc/{each}") for each in (pid, *children)]

    def megabytes(self) -> float:
        pages = sum(int((each / "statm").read_text().split()[1]) for each in self._processes())
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20

    def cpu_seconds(self) -> float:
        fields = [(each / "stat").read_text().rpartition(")")[2].split() for each in self._processes()]
        return sum(int(stat[11]) + int(stat[12]) for stat in fields) / os.sysconf("SC_CLK_TCK")


@contextmanager
def started(name: str, folder: Path, body: bytes) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program, *arguments = SERVERS[name].format(folder=folder, port=port).split()
    environment = os.environ | {"ONNX_FILE": str(folder / "model.onnx"), "ORT_DISABLE_TELEMETRY": "1"}
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen([BIN / program, *arguments], env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            yield Server(process, port, body)
        finally:
            process.terminate()


async def load(
    port: int,
    bodies: Iterator[bytes],
    callers: int,
    seen: Callable[[bytes, int, bytes], None],
    head: bytes = TENSORS,
) -> list[float]:
    """Each caller sends its next request when it has its reply. Returns the latencies."""
    latencies = []

    async def caller() -> None:
        writer = None
        for body in bodies:
            sent = time.perf_counter()
            if writer is None:
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body))
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
            latencies.append(time.perf_counter() - sent)
            seen(body, int(headers[9:12]), reply)
            if b"connection: close" in headers:
                writer = writer.close()
        if writer:
            writer.close()

    await asyncio.gather(*(caller() for _ in range(callers)))
    return latencies


def race(server: Server, body: bytes, callers: int, seconds: float, head: bytes = TENSORS) -> str:
    def succeeded(_: bytes, status: int, reply: bytes) -> None:
        assert status == 200, reply

    uvloop.run(load(server.port, itertools.repeat(body, 100), callers, succeeded, head))
    start, cpu = time.perf_counter(), server.cpu_seconds()
    bodies = itertools.takewhile(lambda _: time.perf_counter() < start + seconds, itertools.repeat(body))
    latencies = uvloop.run(load(server.port, bodies, callers, succeeded, head))
    rate, cpu = len(latencies) / (time.perf_counter() - start), (server.cpu_seconds() - cpu) / len(latencies)
    median, slowest = np.percentile(latencies, [50, 99]) * 1e3
    return f"{callers} | {rate:,.0f} | {median:.2f} | {slowest:.2f} | {cpu * 1e3:.3f}"


def soak(server: Server, body: bytes, count: int, swap: Callable[[], object]) -> None:
    memory, versions, wrong = [], {}, []

    def bodies() -> Iterator[bytes]:
        for number in range(count):
            if number % (count // 10) == 0:
                memory.append(server.megabytes())
            if number == count // 2:
                swap()
            yield MALFORMED[number // 10 % len(MALFORMED)] if number % 10 == 9 else body

    def check(sent: bytes, status: int, reply: bytes) -> None:
        if status != (200 if sent is body else 400):
            wrong.append(status)
        elif status == 200:
            first = round(json.loads(reply)["outputs"]["forecast"][0][0], 1)
            versions[first] = versions.get(first, 0) + 1

    answered = len(uvloop.run(load(server.port, bodies(), 16, check)))
    print(
        f"\nSoak: {answered:,} of {count:,} answered, a tenth malformed; {len(wrong)} with the wrong status."
    )
    print(f"Good replies by their first value, which changes with the version: {versions}")
    print("MB at each tenth:", *(f"{each:.1f}" for each in [*memory, server.megabytes()]))


def daily_sales() -> pl.DataFrame:
    random, days = np.random.default_rng(0), np.arange(500)
    week = 100 + 20 * np.sin(2 * np.pi * days / 7)
    dates = np.datetime64("2022-01-01") + days
    return pl.concat(
        pl.DataFrame({"shop": f"shop {shop}", "date": dates, "sales": random.normal(week, 5).round(2)})
        for shop in range(10)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--soak", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run, newer = (zoo.train(model="tcn", steps=100, calendar=False, seed=seed) for seed in (0, 1))
        run.save(folder / "model")
        run.export("onnx", folder / "model.onnx")
        sales = daily_sales()
        zoo.train(sales, model="tcn", steps=100, horizon=14, out=folder / "daily")
        history = run.signature.sample(1, run.signature.context)["history"]
        body = json.dumps({"inputs": {"history": history.tolist()}}).encode()
        expected = run.predictor.engine({"history": history})["forecast"]

        print("| Server | Ready, s | MB | Callers | Requests/s | Median, ms | 99th, ms | CPU, ms a request |")
        print("|---" * 8 + "|")
        for name in SERVERS:
            with started(name, folder, body) as server:
                np.testing.assert_allclose(server.first_reply, expected, rtol=1e-4)
                for callers in 1, 32:
                    figures = race(server, body, callers, arguments.seconds)
                    print(
                        f"| {name} | {server.ready:.2f} | {server.megabytes():.0f} | {figures} |", flush=True
                    )
        with started("zoo serve", folder, body) as server:
            figures = race(server, sales.write_csv().encode(), 1, arguments.seconds, TABLE)
            print(f"| zoo serve, a CSV of {len(sales):,} rows | | {server.megabytes():.0f} | {figures} |")
            if arguments.soak:
                soak(server, body, arguments.soak, lambda: newer.save(folder / "model", overwrite=True))


if __name__ == "__main__":
    main()
