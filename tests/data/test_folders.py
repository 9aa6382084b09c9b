import pytest
import torch

from focuskit import FocuskitError
from focuskit.data.folders import check_present, read_folder
from focuskit.listed import Listed


def make(folder, names):
    """A name that ends in a slash is an empty folder, and `NAME=TEXT` is a file with that text."""
    for entry in names.split():
        name, _, text = entry.partition("=")
        path = folder / name
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            path.write_text(text.replace("|", "\n"))
    return folder


def shown(files):
    return None if files is None else " ".join(f"{path.stem}:{label}" for path, label in files)


@pytest.mark.parametrize(
    ("names", "train", "test"),
    [
        ("bus/1.x car/2.x train/3.x", "1:bus 2:car 3:train", None),
        ("bus/1.x test/2.x train/3.x", "1:bus 2:test 3:train", None),
        ("train/bus/1.x train/train/2.x dev/bus/3.x dev/train/4.x", "1:bus 2:train", "3:bus 4:train"),
        ("bus/train/1.x bus/test/2.x train/train/3.x train/test/4.x", "1:bus 3:train", "2:bus 4:train"),
        ("Training/a/1.x Testing/a/2.x Testing/b/", None, None),
        ("Training/a/1.x Training/b/3.x Testing/a/2.x Testing/b/", "1:a 3:b", "2:a"),
        ("train/a/1.x val/a/2.x test/a/3.x", "1:a 2:a", "3:a"),
        ("train/a/1.x train/b/2.x test/", "1:a 2:b", None),
        ("test/a/1.x", "", "1:a"),
        ("a/1.x a/may/monday/am/2.X b/june/3.x", "1:a 2:a 3:b", None),
        ("a/1.x a/._1.x .git/2.x __MACOSX/a/3.x runs/run.json b/4.x b/README.md", "1:a 4:b", None),
        ("labels.csv=train/1.x,a|test/2.x,b train/1.x test/2.x", "1:a", "2:b"),
        ("labels.csv=train/1.x,train|bus/2.x,bus train/1.x bus/2.x", "1:train 2:bus", None),
        ("labels.csv=0,a|1,b a/1.x b/2.x", "1:a 2:b", None),
    ],
)
def test_layouts(tmp_path, names, train, test):
    if train is None:
        with pytest.raises(FocuskitError, match="b holds no file"):
            read_folder(make(tmp_path, names), [".x"])
    else:
        assert tuple(map(shown, read_folder(make(tmp_path, names), [".x"]))) == (train, test)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("a/1.x b/", "b holds no file of the formats .x"),
        ("a/1.x b/2.heic", "b holds no file"),
        ("a/1.x b/README.md", "b holds no file"),
        ("train/1.x test/2.x", "has no class"),
        ("train/a/1.x test/2.x", r"2\.x has no class"),
        ("train/a/1.x train/b/2.x holdout/a/3.x", "cannot tell whether .*train is a class or a split"),
        ("photos/a/1.x photos/b/2.x", "photos would be the only class"),
        ("photos/train/a/1.x photos/test/a/2.x", "photos would be the only class"),
        ("photos/labels.csv=1.x,a photos/1.x", "lies where a class would"),
        ("a/train/1.x a/test/2.x b/3.x", "a has split folders and b has none"),
    ],
)
def test_a_layout_that_would_lose_a_class_is_refused(tmp_path, names, cause):
    with pytest.raises(FocuskitError, match=cause):
        read_folder(make(tmp_path, names), [".x"])


def test_links_are_followed_once_and_a_missing_file_is_named(tmp_path):
    data = make(tmp_path, "data/a/1.x elsewhere/2.x") / "data"
    (data / "b").symlink_to(tmp_path / "elsewhere")
    (data / "a/again").symlink_to(data / "a")
    (data / "a/gone.x").symlink_to(tmp_path / "nothing")
    found = read_folder(data, [".x"])
    assert shown(found[0]) == "1:a gone:a 2:b"
    with pytest.raises(FocuskitError, match=r"gone\.x is missing"):
        check_present(*found)


def test_a_repeated_item_is_not_in_both_halves():
    class Words(Listed):
        def encode(self, item):
            return torch.zeros(1, 1)

    items = Words("words", [(str(at % 10), "a") for at in range(20)], None).items
    assert len(items["train"] + items["test"]) == 20 and items["test"] and not {*items["train"]} & {*items["test"]}
