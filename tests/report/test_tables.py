import csv
import io

from hypothesis import example, given
from hypothesis import strategies as st

from focuskit.report.draw.tables import as_csv, as_latex, as_markdown
from focuskit.results.document import Estimate, Table
from focuskit.support.text import records_csv

TABLE = Table(
    name="t",
    title="T",
    columns={"name": "", "gain": "+.1%"},
    rows=[["add_local|<b>\n&", Estimate(value=-0.25, interval=(-0.5, 0.125))], ["[_x_]\\", None]],
)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
@example("=cmd|' /C calc'!A0")
@example(" @SUM(A1)")
@example("\t-1")
def test_no_text_becomes_a_formula_and_none_is_lost(text):
    _, (cell, number) = csv.reader(io.StringIO(records_csv([{"name": text, "number": -1.5}]), newline=""))
    assert cell in (text, f"'{text}") and not cell.lstrip().startswith(tuple("=+-@"))
    assert number == "-1.5"


def test_csv_has_plain_numbers_and_columns_for_intervals():
    assert list(csv.reader(io.StringIO(as_csv(TABLE)))) == [
        ["name", "gain", "gain low", "gain high"],
        ["add_local|<b>\n&", "-0.25", "-0.5", "0.125"],
        ["[_x_]\\", "", "", ""],
    ]


def test_markdown_escapes_what_would_be_markup():
    assert as_markdown(TABLE).splitlines()[1:] == [
        "| --- | --: |",
        r"| add_local\|\<b\> \& | -25.0% \[-50.0%, +12.5%\] |",
        r"| \[\_x\_\]\\ | - |",
    ]


def test_latex_escapes_what_would_be_commands():
    assert as_latex(TABLE).splitlines()[4:6] == [
        r"add\_local\textbar{}\textless{}b\textgreater{} \& & -25.0\% {[}-50.0\%, +12.5\%{]} \\",
        r"{[}\_x\_{]}\textbackslash{} & - \\",
    ]


def test_latex_makes_no_ligatures_of_a_name():
    table = Table(name="t", title="T", columns={"file": ""}, rows=[["a---b!`"]])
    assert as_latex(table).splitlines()[4] == r"a-{}-{}-b!\textasciigrave{} \\"
