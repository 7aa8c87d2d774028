import csv
import io
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bornlm.errors import BornlmError
from bornlm.text import Layout, read_corpus, read_rows


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("word,ipa,n\nab,a b,1.5\nba,b a,20\n", "t.csv"),
        ("\ufeffword;ipa;n\r\nab;a b;1,5\r\n;;\r\nba;b a;20\r\n", "t.csv"),
        ("word,ipa,n\nab,a b,1.5\nba,b a,20\n", "t.tsv"),
        ("sep=|\r\nword|ipa|n\r\nab|a b|1.5\r\nba|b a|20\r\n", "t.csv"),
        ("sep=;\nword;ipa;n\nab;a b;1,5\nba;b a;2e1\n", "t.csv"),
        ("My lexicon,,\n\nWord, IPA ,N\nab,a b,1.5,,\nba,b a,20\n", "t.csv"),
        ('word, ipa, n\n"a,b", "a b", 1.5\nba, b a, 20\n', "t.csv"),
        ('word,ipa,n\n"two\nlines",a b,1.5\nba,"b\na",20\n', "t.csv"),
        ("word\tipa\tn\nab\ta b\t1.5\nba\tb a\t20\n", "t.csv"),
        ("Title\nword\tipa\tn\nab\ta b\t1.5\nx\t\t3\nba\tb a\t20\n", "t.txt"),
        ('"word"\t"ipa"\t"n"\n"ab"\t"a b"\t1.5\n"ba"\t"b a"\t20\n', "t.tsv"),
    ],
)
@pytest.mark.parametrize("layout", [Layout(column="ipa", counts="n"), Layout(column="2", counts=3, header=True)])
def test_saved_another_way(write, spell, content, name, layout):
    corpus = read_corpus(write(content, name), layout)
    assert spell(corpus) == [["a", "b"], ["b", "a"]]
    assert corpus.weights.tolist() == [1.5, 20]


def test_decimal_commas_with_no_header(write):
    corpus = read_corpus(write("a b;1,5\nb a;2,250\n", "t.csv"), Layout(column=1, counts=2, log_counts=True))
    assert corpus.weights.tolist() == pytest.approx([math.log(2.5), math.log(3.25)])


def test_groups(write):
    path = write("x\ta b\ny\tb a\nx\ta a\n\tb b\n\tb b\n")
    assert read_corpus(path, Layout(column=2, group=1)).groups.tolist() == [0, 1, 0, 2, 3]


def test_a_quote_in_a_tsv_is_a_symbol(read):
    content = 'a\t" a b\n"\t" b "\n"x\tc "\nb\tb "a\n'
    assert read(content, "t.tsv", column=2) == [['"', "a", "b"], ['"', "b", '"'], ["c", '"'], ["b", '"a']]


@pytest.mark.parametrize(("delimiter", "name"), [("\t", "t.tsv"), (",", "t.csv"), (";", "t.csv")])
@given(rows=st.lists(st.tuples(st.text('a ",;'), st.text('b ",;\t'), st.just("-1.5")), max_size=5))
def test_what_csv_writer_wrote_reads_back(tmp_path_factory, delimiter, name, rows):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("note", "text", "logprob"), *rows])
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(text.getvalue().encode())
    (block,) = read_rows(path, Layout(column="text"), every_row=True)
    assert block.fields == rows


@given(rows=st.lists(st.lists(st.text('a" ', min_size=1).map(lambda cell: cell + "b"), min_size=2, max_size=3)))
def test_each_line_of_a_tsv_is_one_row(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "rows.tsv"
    path.write_text("word\tphones\tclass\n" + "".join("\t".join(row) + "\n" for row in rows))
    (block,) = read_rows(path, Layout(column="phones"))
    assert block.texts == [row[1] for row in rows]


def test_a_line_break_in_a_cell_of_a_tsv_needs_the_csv_rules(read):
    content = 'ipa\tnote\na b\t"two\nlines"\nb a\tx\n'
    with pytest.raises(BornlmError, match=r'line 3: .*format="csv"'):
        read(content, "t.tsv", column="ipa")
    assert read(content, "t.tsv", column="ipa", format="csv") == [["a", "b"], ["b", "a"]]


@pytest.mark.parametrize(("delimiter", "name"), [(",", "commas"), (", ", "commas"), (";", "semicolons")])
@pytest.mark.parametrize("flags", [{}, {"column": 1}])
def test_a_tsv_with_another_separator_is_not_one_column(read, delimiter, name, flags):
    content = f"a b{delimiter}3\nb a{delimiter}12\n"
    with pytest.raises(BornlmError, match=f"separated by {name}"):
        read(content, "t.tsv", **flags)
    assert read(content, "t.tsv", column=1, counts=2) == [["a", "b"], ["b", "a"]]


def test_very_long_cell(write):
    corpus = read_corpus(write(f'id,seq\n1,"{"AC" * 200_000}"\n', "t.csv"), Layout(column="seq"), unit="char")
    assert corpus.offsets.tolist() == [0, 400_001]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (
            "s,n\na b,1\nb a,n/a\n",
            {"column": "s", "counts": "n"},
            't.csv, line 3: the count is "n/a", not a finite number',
        ),
        ("s,n\na b,nan\n", {"column": "s", "counts": "n"}, "not a finite number"),
        ("s,n\na b,-1\n", {"column": "s", "counts": "n"}, "is negative"),
        ("s,n\na b,1\nb a,2\nTotal,3\n", {"column": "s", "counts": "n"}, "line 4: this row is the total"),
        ("s,n\na b,0\n", {"column": "s", "counts": "n"}, "every count is zero"),
        ('s,n\na b,"1,200"\n', {"column": "s", "counts": "n"}, "ambiguous"),
        ("s;n\na b;1.200\n", {"column": "s", "counts": "n"}, "ambiguous"),
        ("s,n\na b,1\n", {}, 'has 2 columns .*"s", "n".* `column`'),
        ("s,n\na b,1\n", {"column": "ipa"}, 'asks for column "ipa", but the columns are "s", "n"'),
        ("s,s\na b,1\n", {"column": "s"}, "2 columns are named s"),
        ("s,n\na b,1\na, b,1\n", {"column": "s"}, "line 3: 3 cells in a table of 2"),
        ("n,s\n1,a b\n2\n", {"column": "s"}, "line 3: column 2 is missing"),
        ('n,s\n1,"a b\n2,b a\n', {"column": "s"}, "line 2: not valid CSV"),
        ("a,b;c\nd,e;f\n", {"column": 1}, "both commas and semicolons"),
        ("word,ipa\nab,a b\nba,b a\n", {"column": 2}, "line 1: .* `header=True`"),
        ("Wort,Lautschrift\nab,a b\nba,b a\n", {"column": 2}, "`header=True`"),
        ("x y,wie oft\na b,1\nb a,2\n", {"column": 1}, "`header=True`"),
        ("My list,\na b,x\nb a,y\n", {"column": 1}, "header or title"),
    ],
)
def test_bad_tables(read, content, flags, message):
    with pytest.raises(BornlmError, match=message):
        read(content, "t.csv", **flags)


def test_format_overrules_the_header_check(read):
    assert read("word,ipa\nab,a b\nba,b a\n", format="csv", column=2)[0] == ["ipa"]
