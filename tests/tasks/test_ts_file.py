import gzip

import numpy as np
import pytest

from zoo import InputError
from zoo.data.cases import read_cases
from zoo.data.ingest.table import Upload
from zoo.data.options import DataOptions

SAMPLE = """\
# Two channels, in cases of unequal length.
@problemName Gestures
@timeStamps false
@missing true
@univariate false
@dimensions 2
@equalLength false
@classLabel true wave 01
@data
1,2,3:4,5,6:wave
0.5,?:-1e3,NaN:01
7,8,9,10:1,1,2,2:wave
3,1:4,1:01
"""


def read(text, classify=True):
    content = text if isinstance(text, bytes) else text.encode()
    return read_cases(Upload("cases.ts", content), DataOptions(), None, classify)


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE,
        "\ufeff" + SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("\n", " \n\n").replace(",", ", ").replace("@classLabel", "@CLASSLABEL"),
        SAMPLE.replace("# Two", "% Deux voies, é").encode("latin-1"),
        gzip.compress(SAMPLE.encode()),
    ],
    ids=["plain", "windows", "loose", "old comment", "compressed"],
)
def test_cases_are_numbered_in_file_order(content):
    cases = read(content)
    assert cases.panel.ids.tolist() == [0, 1, 2, 3]
    assert cases.panel.sizes.tolist() == [3, 2, 4, 2]
    assert cases.labels.tolist() == ["wave", "01", "wave", "01"]
    np.testing.assert_array_equal(cases.panel.target[2:5], [[3, 6], [0.5, -1000], [np.nan, np.nan]])


def test_a_target_label_is_a_number():
    cases = read("@targetLabel true\n@data\n1,2:0.25\n3,4:-7\n5,6:1e3\n", classify=False)
    assert cases.labels.tolist() == [0.25, -7, 1000]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("@dimensions 2", "@dimensions 3", "Line 10 .* 2 channel.* the header says 3"),
        ("@univariate false", "@univariate true", "both @univariate true and @dimensions 2"),
        ("@equalLength false", "@equalLength true", "Line 11 .* 2 values .* @equalLength is true"),
        ("@equalLength false", "@seriesLength 3", "Line 11 .* 2 values, but @seriesLength is 3"),
        ("@missing true", "@missing false", "Line 11 .* missing value, but @missing is false"),
        ("@missing true", "@missing maybe", "@missing should be followed by true or false"),
        ("2,2:wave", "2,2:point", "Line 12 .* 'point', but @classLabel lists wave, 01"),
        ("2,2:wave", "2,2", "Line 12 .* no label"),
        ("4,5,6", "4,5", "Line 10 .* different lengths: 2, 3"),
        ("4,5,6", "4,five,6", "Line 10 .* 'five' where a number"),
        ("@timeStamps false", "@timeStamps true", "long table"),
        ("@data", "", "no cases"),
    ],
)
def test_a_header_that_disagrees_with_its_body_is_refused(old, new, message):
    with pytest.raises(InputError, match=message):
        read(SAMPLE.replace(old, new))


def test_damage_is_read_or_refused_with_a_message():
    random, refused = np.random.default_rng(0), 0
    pieces = [
        b"",
        b":",
        b",",
        b"\n",
        b"?",
        b"@",
        b"#",
        b"\xff",
        b"\0",
        b"inf",
        b"-",
        b" ",
        b"9" * 30,
        b"true",
    ]
    for _ in range(600):
        content = bytearray(SAMPLE.encode())
        for at in random.integers(60, len(content), random.integers(1, 4)):
            content[at : at + random.integers(4)] = pieces[random.integers(len(pieces))]
        try:
            cases = read(bytes(content))
        except InputError:
            refused += 1
        else:
            assert len(cases.labels) == len(cases.panel) and not np.isinf(cases.panel.target).any()
    assert 100 < refused < 590
