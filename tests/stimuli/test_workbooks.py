"""Tables in and out of Excel workbooks."""

from datetime import date
from pathlib import Path
from zipfile import ZipFile

import pytest

import bornlm
from bornlm import BornlmError, BornlmWarning, Layout
from bornlm.text import read_rows

calamine, xlsxwriter = pytest.importorskip("python_calamine"), pytest.importorskip("xlsxwriter")
AWKWARD = '= @ -LRB- 007 1 TRUE " _x0041_ {=1} http://a'


def write(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "d mmm", "strings_to_formulas": False}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)


def read(path):
    assert b"<f>" not in ZipFile(path).read("xl/worksheets/sheet1.xml")
    return calamine.CalamineWorkbook.from_object(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_cells_are_read_as_text(tmp_path):
    rows = [["A title"], [], ["word", "n"], ["e\u0301", 2], [7, 0.1], [True, "3"], [date(2024, 3, 1), 1e20]]
    write(tmp_path / "in.xlsx", empty=[], notes=[["Read me"]], words=rows)
    (found,) = read_rows(tmp_path / "in.xlsx", Layout(column="word", counts="n"))
    assert found.texts == ["é", "7", "TRUE", "2024-03-01"]
    assert (found.weights, found.line_numbers) == ([2, 0.1, 3, 1e20], [4, 5, 6, 7])


def test_sheets_and_errors(tmp_path):
    path = tmp_path / "in.xlsx"
    write(path, first=[["a b", "c"]], Second=[["d e"]])
    with pytest.warns(BornlmWarning, match='and not "Second"'):
        assert bornlm.rewrite.read_pairs(path) == [("a b", "c")]
    assert next(read_rows(path, Layout(sheet="second"))).texts == ["d e"]
    with pytest.raises(BornlmError, match='only "first", "Second"'):
        next(read_rows(path, Layout(sheet="third")))
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet().write_formula(1, 0, "=-LRB", None, "#NAME?")
    with pytest.warns(BornlmWarning, match=r"#NAME\? in row 2"):
        assert next(read_rows(path)).texts == []
    for content in (b"a,b", path.read_bytes()[:900]):
        path.write_bytes(content)
        with pytest.raises(BornlmError, match="not a workbook"):
            next(read_rows(path))


@pytest.mark.parametrize(
    "arguments",
    [
        ["score", "model", "in.xlsx", "--column", "item"],
        ["score", "model", "in.xlsx", "--column", "item", "--per-token"],
        ["match", "model", "in.xlsx", "--column", "item", "--classes", "any", "--reuse"],
        ["sample", "model", "--scores", "--seed", 0, "--pattern", "."],
        ["best", "model", "."],
        ["fill", "model", "."],
        ["stats", "model", "symbols"],
    ],
)
def test_every_table_keeps_its_symbols_as_text(command, model_of, arguments):
    model_of(AWKWARD).save("model")
    write(
        "in.xlsx",
        words=[
            ["item", "rating"],
            *(["1 " * n + item, 1.5] for n in (0, 1) for item in AWKWARD.split()[n::2] if item[0] not in "{h"),
        ],
    )
    printed, saved = command(*arguments).rows, command(*arguments, "--xlsx", "out.xlsx")
    assert (saved.status, saved.out) == (0, "")
    texts = ("item", "sequence", "symbol", "reference", "proven", "note")
    expected = [[cell if name in texts or not cell else float(cell) for name, cell in row.items()] for row in printed]
    assert read("out.xlsx") == [list(printed[0]), *expected]


def test_only_our_own_workbook_is_replaced(command, model_of):
    model_of("a b").save("model")
    write("mine.xlsx", ratings=[["a", 1]])
    before = Path("mine.xlsx").read_bytes()
    assert "left alone" in command("sample", "model", "--xlsx", "mine.xlsx").err
    assert Path("mine.xlsx").read_bytes() == before
    for n in (2, 3):
        assert command("sample", "model", "-n", n, "--pattern", "a", "--xlsx", "out.xlsx").status == 0
    assert read("out.xlsx") == [["sequence"], ["a"], ["a"], ["a"]]
    assert "32,767 characters" in command("score", "model", "-", "--xlsx", "out.xlsx", stdin="a " * 20_000).err
    assert len(read("out.xlsx")) == 4
