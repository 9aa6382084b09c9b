import pytest

from focuskit import FocuskitError

data = pytest.importorskip("focuskit_text.data")

ROWS = [("good, really", "1"), ('he said "no"', "0"), ("fine", "1")]
CSV = '"good, really",1\n"he said ""no""",0\nfine,1\n'


def read(path, text=None):
    if text is not None:
        path.write_text(text, encoding="utf-16")
    items = data.open_sentences(path, lambda: None).items
    return sorted(items["train"] + items["test"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", f"Reviews, May\n\n Text ,Label\n{CSV}Total,2\n"),
        ("a.csv", f"text,label\n{CSV}text,label\nGrand total:,\n"),
        ("a.csv", 'id;label;text\n1;1.0;good, really\n2;0.0;he said "no"\n3;1.0;fine\nTotal;2;\n'),
        ("a.tsv", 'text\tlabel\ngood, really\t1\nhe said "no"\t0\nfine\t1\n'),
        ("a.tsv", 'text\tlabel\n"good, really"\t1\n"he said ""no"""\t0\nfine\t1\n'),
    ],
)
def test_every_row_and_no_other_is_a_sample(tmp_path, name, text):
    assert read(tmp_path / name, text) == sorted(ROWS)


def test_what_only_looks_like_a_total_or_a_stray_quote_is_kept(tmp_path):
    rows = read(tmp_path / "a.csv", 'text,label\ntotal,0\n"two, long\nlines",1\nbad,0\n')
    assert rows == [("bad", "0"), ("total", "0"), ("two, long\nlines", "1")]
    rows = read(tmp_path / "a.tsv", 'text\tlabel\n"open\t1\nplain\t0\nshut"\t1\n')
    assert rows == [('"open', "1"), ("plain", "0"), ('shut"', "1")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('text,label\na,1\n"b,0\nc,1\nd,0\n', "row 3: a quotation mark is not closed"),
        ('text,label\na,1\n"b,0\nc,1\n"d, e",0\n', "row 3: a quotation mark is not closed"),
        ('text,label\na,1\n"b,0\nc,1\nsize 12",1\n', "row 3: a stray quotation mark joins 3 rows"),
        ('label,text\n1,a\n0,"b, b\n1,c, c\n1,size 12"\n', "row 3: a stray quotation mark joins 3 rows"),
        ("text,label\na,1\nb,NA\n", "row 3: the label is missing"),
        ("text,label,label\na,1,0\n", "two columns are named label"),
    ],
)
def test_a_doubtful_row_is_refused(tmp_path, text, cause):
    with pytest.raises(FocuskitError, match=cause):
        read(tmp_path / "a.csv", text)


def test_every_table_of_a_folder_is_read(tmp_path):
    for name in ("train1", "train2", "dev", "test"):
        (tmp_path / f"{name}.csv").write_text(f"text,label\n{name},1\n")
    items = data.open_sentences(tmp_path, lambda: None).items
    assert [[text for text, _ in items[split]] for split in items] == [["dev", "train1", "train2"], ["test"]]
    (tmp_path / "more.csv").write_text("text,label\nmore,1\n")
    with pytest.raises(FocuskitError, match=r"cannot tell the split of .*more\.csv"):
        read(tmp_path)
