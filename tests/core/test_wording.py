import logging
import pickle
import sys

import polars as pl
import pytest

import zoo
from zoo.messages import AmbiguousError, InputError, in_shell, listed, log
from zoo.wording import speaking, spell


@pytest.mark.parametrize(
    ("shell", "python", "http"),
    [
        ("Give --future-data.", "Give future_data=.", "Give 'future'."),
        ("Train with --horizon 7.", "Train with horizon=7.", "Train with horizon=7."),
        ("--time names one", "time= names one", "'time' names one"),
        ("(--wide, or --no-skip)", "(wide=True, or skip=False)", "(wide=true, or skip=false)"),
        ("--freq 1d --aggregate sum or", 'freq="1d", aggregate="sum" or', 'freq="1d", aggregate="sum" or'),
        ("--time-format '%d %m' for", 'time_format="%d %m" for', 'time_format="%d %m" for'),
        ("The run's --end isn't", "The run's end= isn't", "The run's 'end' isn't"),
    ],
)
def test_an_error_is_read_in_the_callers_language(shell, python, http):
    error = pickle.loads(pickle.dumps(InputError(shell)))
    assert str(error) == python
    with speaking("http"):
        assert str(error) == http
    with in_shell():
        assert str(error) == shell


@pytest.mark.parametrize("name", ["--end", "a --end 3 b", "it's --wide", "'\" --wide", "x--y", "--end.csv"])
def test_the_users_own_text_is_not_translated(name):
    for shown in repr(name), listed([name]), spell({"id": [name]}), "`zoo export --format onnx`":
        assert str(InputError(f"See {shown} or --end.")) == f"See {shown} or end=."


def test_python_and_the_shell_are_told_the_same_in_their_own_words(zoo_command, tmp_path):
    table = pl.DataFrame({"ds": [1, 2, 3], "y": [1, 2, 3], "--wide": [4, 5, 7]})
    table.write_csv(tmp_path / "t.csv")
    with pytest.raises(InputError, match="'--wide' is named in both past= and future="):
        zoo.inspect(table, past="--wide", future="--wide")
    told = zoo_command("inspect", "t.csv", "--past=--wide", "--future=--wide").err
    assert "'--wide' is named in both --past and --future" in told


def test_an_ambiguity_keeps_its_choices_across_processes():
    error = pickle.loads(pickle.dumps(AmbiguousError("Add --thousands none.", "thousands", {"none": "1.5"})))
    assert (str(error), error.option, error.choices) == (
        'Add thousands="none".',
        "thousands",
        {"none": "1.5"},
    )


def test_a_note_reaches_the_programs_logging_and_is_printed_once(capsys, caplog, monkeypatch):
    log.info("Add --gaps zero.")
    assert caplog.messages == ['Add gaps="zero".']
    assert capsys.readouterr().err == 'Add gaps="zero".\n'
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(sys.stderr)])
    log.info("Once.")
    assert capsys.readouterr().err == "Once.\n"
