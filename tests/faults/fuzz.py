"""Feeds a parser damaged input: `python tests/faults/fuzz.py NAME COUNT SEED`.

It must answer, or refuse with an `InputError`. Any other error or warning fails, and so does an input that
takes it past a cap on processor time or memory.
"""

import asyncio
import csv
import io
import json
import logging
import resource
import signal
import sys
import tempfile
import warnings
from collections import Counter
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from random import Random

import numpy as np

import zoo
from zoo.data import expressions
from zoo.data.cases import read_cases
from zoo.data.options import DataOptions
from zoo.data.output import long_table
from zoo.data.reading import Upload, read
from zoo.messages import log

RUN = Path(__file__).parents[1] / "core" / "stored" / "format-1"
MAX_SECONDS, MAX_BYTES = 10, 2 << 30
NUMBERS = ["0", "-1", "00", "13", "99", "1e9", "1e308", "1e999", "-1e18", "nan", "inf", "9" * 19, "9" * 400]
MARKS = [*" ,:;.-+/*%?@#()[]'\"\\_\t\r\n\0é年\u0663\u00b2\u2028\U0001f600", ""]


def damaged(random, text, words=()):
    """With a few stretches cut out, repeated (now and then very often) or replaced."""
    for _ in range(random.choice([1, 1, 2, 4])):
        start = random.randint(0, len(text))
        end = start + random.choice([0, 1, 1, 2, 4, 12])
        piece = random.choice(random.choice([NUMBERS, MARKS, words or MARKS, [text[start:end]]]))
        times = random.choices([1, 2, 100_000 // max(len(piece), 1)], [40, 8, 1])[0]
        text = text[:start] + piece * times + text[end:]
    return text


@cache
def stored():
    return zoo.load(RUN)


def fuzz_expressions(random):
    usual = ["diff(price, 1)", "cumsum(y * -visits) / 2.5", "lead('price', 3) - rolling_mean(lag(y), 7)"]
    words = [
        "lag(",
        "y",
        "**",
        " if y else ",
        "lambda:",
        "__import__('os')",
        "True",
        "1j",
        "f'{y}'",
        "\ud800",
    ]
    expressions.parse(damaged(random, random.choice(usual), words), stored().signature.table)


def fuzz_ts(random):
    header = (
        "# About\n@problemName toy\n@missing true\n@univariate false\n@dimensions 2\n@equalLength false\n"
    )
    label, cases = random.choice([("@classLabel true a b", "ab"), ("@targetLabel true", "12")])
    body = "".join(f"1.5,?,{n},4:0,-1,2e3,{n}:{cases[n % 2]}\n" for n in range(6))
    words = ["@data\n", "@seriesLength 4\n", "@timeStamps ", "true", "false", "::", "NaN", "\ufeff", "\udcff"]
    content = damaged(random, f"{header}{label}\n@data\n{body}", words).encode(errors="surrogateescape")
    found = read_cases(Upload("toy.ts", content), DataOptions(), None, cases == "ab")
    assert not np.isinf(found.panel.target).any()


SPELLINGS = [
    *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S+02:00", "%d/%m/%Y %H:%M", "%m/%d/%y", "%b %d, %Y %I:%M %p", "%Y%m%d"),
    *("%d-%b-%y", "%G-W%V", "%Y-%m", "%b-%y", "%Y", "%Y.5", "%s", "%s000", "45%j", "%j", "0.%j"),
    *("%Y|%m|%d", "%Y-%m-%d|%H", "%d.%m.%Y|%H:%M", "%Y|%b"),  # over several columns
]
FORMATS = ["%d/%m/%Y", "%Y%m%d", "%Y", "%y %b", "%s", "epoch-s", "epoch-ns", "excel", "decimal-year", "steps"]


def fuzz_times(random):
    spelling, step = random.choice(SPELLINGS), timedelta(hours=random.choice([1, 24, 168, 731, 8784]))
    rows = [(datetime(2021, 1, 9) + n * step).strftime(spelling) for n in range(random.choice([2, 5, 30]))]
    rows, seed = [row.split("|") for row in rows], random.random()
    words = ["Q1", "W53", " UTC", "+99:99", "Z", "24:00", "pm", "feb", "0001", "9999", "NaT", "%"]
    for row in random.choice([rows, random.sample(rows, 1), random.sample(rows, 2)]):
        alike = Random(seed) if seed < 0.5 else random
        column = alike.randrange(len(row))
        row[column] = damaged(alike, row[column], words) if alike.random() < 0.8 else alike.choice(NUMBERS)
    names, file = ["date", "b", "c"][: len(rows[0])], io.StringIO()
    csv.writer(file).writerows([[*names, "y"], *([*row, number] for number, row in enumerate(rows))])
    options = {"time": names, "target": "y"} if random.random() < 0.7 else {}
    if random.random() < 0.3:
        format = random.choice(FORMATS)
        options["time_format"] = random.choice(
            [format, damaged(random, format, ["%z", "%H", "%f", ",%f", "%Q"])]
        )
    if random.random() < 0.2:
        options["zone"] = "Europe/Paris"
    long_table(read(Upload("times.csv", file.getvalue().encode()), DataOptions.parse(options))).write_csv()


@cache
def server():
    from zoo.serve.app import App
    from zoo.serve.options import ServeOptions

    scratch = tempfile.TemporaryDirectory()
    return App([RUN], ServeOptions(access_log=False), Path(scratch.name)), asyncio.new_event_loop(), scratch


def post(path, body, headers):
    """To the application itself, with no network between."""
    (app, loop, _), sent = server(), []

    async def receive():
        return {"type": "http.request", "body": body}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": path, "headers": headers, "query_string": b""}
    loop.run_until_complete(app(scope, receive, send))
    return sent[0]["status"], sent[1]["body"]


def fuzz_tensors(random):
    """The bytes, the header that describes them, or its stated length."""
    from zoo.runtime.wire import DATATYPES

    signature, described, parts = stored().signature, [], []
    for tensor, values in zip(signature.inputs, signature.sample(2, 3).values(), strict=True):
        entry = {"name": tensor.name, "datatype": DATATYPES[tensor.dtype], "shape": values.shape}
        if random.random() < 0.2:
            described.append(entry | {"data": values.tolist()})
            continue
        texts = map(str.encode, values.ravel()) if tensor.dtype == "string" else ()
        part = b"".join(len(text).to_bytes(4, "little") + text for text in texts) or values.tobytes()
        if random.random() < 0.15:
            part = bytes(random.choice([0, 127, 255]) if random.random() < 0.1 else byte for byte in part)
        parts.append(part[: random.randrange(len(part))] if random.random() < 0.03 else part)
        described.append(entry | {"parameters": {"binary_data_size": len(parts[-1])}})
    header = json.dumps({"inputs": described, "parameters": {"binary_data_output": random.random() < 0.5}})
    if random.random() < 0.5:
        header = damaged(random, header, ["null", "true", "[]", "{}", "[[", "\\ud800", "NaN", ",1"])
    length = str(len(header.encode()))
    length = damaged(random, length) if random.random() < 0.1 else length
    headers = [(b"inference-header-content-length", length.encode())]
    status, reply = post(f"/v2/models/{RUN.name}/infer", b"".join([header.encode(), *parts]), headers)
    assert status in (200, 400), (status, header[:2000], parts)
    if status == 400:
        raise zoo.InputError(json.loads(reply)["error"])


def outcome(parser, seed):
    signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)  # whose signal ends the process
    try:
        parser(Random(seed))
    except zoo.InputError as error:
        assert len(str(error)) <= 2000, f"{str(error)[:200]}... is no message"
        return "refused"
    return "read"


if __name__ == "__main__":
    name, count, first = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    log.setLevel(logging.ERROR)
    warnings.simplefilter("error", RuntimeWarning)
    outcomes = Counter()
    for seed in range(first, first + count):
        print(f"\rSeed {seed} ", end="", file=sys.stderr, flush=True)
        outcomes[outcome(globals()[f"fuzz_{name}"], seed)] += 1
    print(json.dumps(outcomes))
