import csv
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from focuskit import FocuskitError
from focuskit.data.labels import read_labels
from focuskit.data.spelling import one_spelling

ROWS = [("a.wav", "dog"), ("b c.wav", "café"), ("d.wav", "dog")]
BODY = "a.wav,dog\nb c.wav,café\nd.wav,dog\n"


def read(folder, text, encoding="utf-8"):
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    return [
        (path.relative_to(folder).as_posix(), label) for path, label in read_labels(folder / "labels.csv", [".wav"])
    ]


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        f"Clips of May; by hand\n\nfile,label\n{BODY}Total,3\n",
        f"Source:,clips.xlsx\nfile,label\n{BODY}file,label\n# end\n,\n",
        "sep=;\nfile;label\n" + BODY.replace(",", ";"),
        ",file,seconds,label\n0,a.wav,1,dog\n1,b c.wav,2,café\n2,d.wav,3,dog\n",
        "file,kind,name\na.wav,dog,x\nb c.wav,café,y\nd.wav,dog,z\n",
        'file,label,note\na.wav,dog,"loud,\nand long"\nb c.wav, "café" ,\nd.wav,Dog.,\n',
        'a.wav,dog\nb c.wav,cafe\u0301\nd.wav,dog"',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_table_as_people_save_it_gives_every_row(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'e.wav,"cat\n{BODY}', "row 1: a quotation mark is not closed"),
        (f'e.wav,"cat\n{BODY}f.wav,"cat\n', "row 1: a quotation mark is not closed"),
        (f'e.wav,"cat\n{BODY}f.wav,cat"\n', "row 1: a stray quotation mark joins 5 rows"),
        ('a.wav,dog,"loud\nb.wav,cat,soft"\n', "row 1: a stray quotation mark joins 2 rows"),
        (f'"e.wav,cat\n{BODY}', "row 1: "),
        (f'file,label\n"e.wav,cat\n{BODY}', "row 2: "),
        (f"{BODY}e.m4a,cat\n", "row 4: e.m4a is not one of the formats .wav"),
        (f"e.m4a,cat\n{BODY}", "row 1: e.m4a is not one of the formats .wav"),
        (f"file,label\ne.m4a,cat\n{BODY}", "row 2: e.m4a is not one of the formats .wav"),
        (f"e,dog\n{BODY}", "row 1: expected a file"),
        (f"file,kind\ne,cat\n{BODY}", "row 2: expected a file"),
        (f"e.wav\n{BODY}", "row 1: expected a file"),
        (f"{BODY}e.wav,#N/A\n", "row 4: expected a file and then its label"),
        (f"{BODY}a.wav,cat\n", "row 4: a.wav is 'cat' here and 'dog' in row 1"),
        (f"file,label\n{BODY}e.wav,dog, small\n", "row 5: 3 columns under a header of 2"),
        ("1,a.wav,dog\n", "cannot tell which column"),
    ],
)
def test_no_row_is_passed_over_in_silence(tmp_path, text, cause):
    with pytest.raises(FocuskitError, match=cause):
        read(tmp_path, text)


def test_repeated_rows_stay_and_windows_paths_are_read(tmp_path):
    assert read(tmp_path, "x\\a.wav,dog\nx/a.wav,dog\n") == [("x/a.wav", "dog")] * 2
    assert read(tmp_path, "file,label\na.jpg,dog\n") == []


def test_spellings_of_a_class():
    assert list(one_spelling(["1.0", "1", "2.000000e+00", "01", "NA"]).values()) == ["1", "1", "2", "01", ""]
    assert list(one_spelling(["A", "a", "NA", "1.5", "-1"]).values()) == ["A", "a", "NA", "1.5", "-1"]


@given(
    st.lists(st.sampled_from(["cat", "a,b", 'the "x" kind', "c;d", "é"]), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_what_a_csv_writer_wrote_is_read_back(labels, delimiter, quoting, header):
    rows = [(f"{at}, take 2.wav", label) for at, label in enumerate(labels)]
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "labels.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("file", "label"), *rows][not header :])
        assert [(path.name, label) for path, label in read_labels(Path(file.name), [".wav"])] == rows


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 9)), min_size=1, max_size=3), st.booleans())
def test_stray_quotation_marks_lose_no_row(places, header):
    lines = [f"{at}.wav,{('cat', 'dog')[at % 2]}" for at in range(8)]
    for row, column in places:
        lines[row] = f'{lines[row][:column]}"{lines[row][column:]}'
    with tempfile.TemporaryDirectory() as folder:
        try:
            rows = read(Path(folder), "\n".join(["file,label", *lines][not header :]))
        except FocuskitError:
            return
    assert len(rows) == 8
