import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import zoo

WITHOUT_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None; from zoo.cli import main; main()"


def without_tensorflow(*arguments, folder):
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_two_commands_work_in_an_empty_folder(zoo_command, tmp_path):
    trained = zoo_command("train", "--model", "tcn")
    assert trained.code == 0
    assert "demo" in trained.err
    assert all(word in trained.out for word in ("tcn", "naive", "seasonal-naive", "q0.9"))

    assert without_tensorflow("export", "--format", "onnx", folder=tmp_path).returncode == 0
    piped = without_tensorflow("forecast", folder=tmp_path)
    assert piped.stdout.splitlines()[0] == "unique_id,ds,forecast,q0.1,q0.9"
    assert "2026-01-01" in piped.stderr

    run = zoo.load()
    session = onnxruntime.InferenceSession(next(tmp_path.glob("*.onnx")))
    history = run.last_window.take(np.arange(1)).target.T
    shown = [float(line.split(",")[2]) for line in piped.stdout.splitlines()[1:13]]
    np.testing.assert_allclose(session.run(["forecast"], {"history": history})[0][0], shown, rtol=1e-6)

    Path("mine.csv").write_text("ds,y\n2024-01-01,1\n2024-02-01,2\n")
    refused = zoo_command("forecast", "mine.csv")
    assert refused.code == 2
    assert "demo" in refused.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv --model tcn", "absent.csv"),
        ("sales.csv --model tcn --target amount", "amount"),
        ("sales.csv --model tnc", "Did you mean 'tcn'"),
        ("sales.csv --model tcn --set widht=8", "Did you mean 'width'"),
        ("sales.csv --model tcn --set width=-1", "width"),
        ("sales.csv --set width=8", "--model"),
        ("sales.csv --model tcn --horizon 500", "longest series"),
        ("sales.csv --model tcn --quantiles 0.5,1.5", "quantiles"),
        ("sales.csv --model tcn --learning-rate fast", "learning_rate"),
        ("sales.csv --model tcn --context 0", "--future"),
        ("sales.csv --model tcn --feature lead(y,1)", "--future"),
        ("sales.csv --model tcn --holidays XX", "ISO code"),
        ("sales.csv --model tcn --out sales.csv", "folder of its own"),
    ],
)
def test_bad_input_gets_one_message_before_tensorflow_loads(sales, tmp_path, arguments, cause):
    sales.to_csv(tmp_path / "sales.csv", index=False)
    result = without_tensorflow("train", *arguments.split(), folder=tmp_path)
    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]


def test_options_come_from_a_config_and_the_command_line_wins(zoo_command, sales):
    sales.to_parquet("sales.parquet")
    Path("train.toml").write_text(
        'out = "small"\n'
        'model = "rnn"\nhorizon = 3\nsteps = 0\nquantiles = [0.25, 0.75]\n[set]\nwidth = 8\ncell = "gru"\n'
    )
    flags = ["--config", "train.toml", "--horizon", "4", "--set", "width=6", "--json"]
    result = zoo_command("train", "sales.parquet", *flags)
    assert list(json.loads(result.out)["validation"]) == ["rnn", "naive", "seasonal-naive"]
    config = zoo.load("small").manifest.config
    assert (config.horizon, config.levels) == (4, (0.25, 0.75))
    assert (config.members[0].settings["width"], config.members[0].settings["cell"]) == (6, "gru")


def test_the_command_and_python_give_the_same_table(zoo_command, sales, sales_run):
    sales.to_csv("sales.csv", index=False)
    assert zoo_command("forecast", "sales.csv", "--run", sales_run.path, "-o", "out.csv").code == 0
    written, expected = pd.read_csv("out.csv", dtype={"unique_id": str}), sales_run.forecast(sales)
    assert written.unique_id.tolist() == expected.unique_id.tolist()
    np.testing.assert_allclose(written.iloc[:, 2:], expected.iloc[:, 2:], rtol=1e-6)


def test_an_output_never_replaces_the_input(zoo_command, sales, sales_run):
    sales.to_csv("sales.csv", index=False)
    before = Path("sales.csv").read_bytes()
    assert zoo_command("forecast", "sales.csv", "--run", sales_run.path, "-o", "./sales.csv").code == 2
    assert Path("sales.csv").read_bytes() == before


def test_importing_zoo_loads_nothing_heavy():
    code = "import sys, zoo; print(*{'numpy', 'tensorflow', 'polars', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
