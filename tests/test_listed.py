import pytest

from focuskit import FocuskitError
from focuskit.listed import labelled_files


@pytest.mark.parametrize(
    "table",
    [
        "a.wav,dog\nb c.wav,café\n",
        "\ufefffile;label\r\na.wav;dog\r\n;\r\nb c.wav;café",
        "file\tlabel\tseconds\na.wav \t dog\t1,5\nb c.wav\tcafé\t2\n",
        'label,file\ndog,a.wav\n"café","b c.wav"\n',
    ],
)
def test_labels_are_read_as_spreadsheets_save_them(tmp_path, table):
    (tmp_path / "labels.csv").write_bytes(table.encode())
    assert labelled_files(tmp_path, [".wav"]) == ([(tmp_path / "a.wav", "dog"), (tmp_path / "b c.wav", "café")], None)


@pytest.mark.parametrize("row", ["b.wav,", "b.wav", "1,b.wav,cat"])
def test_a_file_without_a_clear_label_is_refused(tmp_path, row):
    (tmp_path / "labels.csv").write_text(f"a.wav,dog\n{row}\n")
    with pytest.raises(FocuskitError, match="row 2: expected a file and then its label"):
        labelled_files(tmp_path, [".wav"])
