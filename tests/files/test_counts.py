import contextlib
import random

import pytest

from symbayes.errors import InputError
from symbayes.files.counts import read_counts_file
from symbayes.files.draws import read_draws
from symbayes.files.records import read_intervals_file, read_table_file
from symbayes.files.tables import read_matrix_file

WORDS, NUMBERS = ["a", "b", "c c"], ["1", "2", "3"]


@pytest.fixture
def write(tmp_path):
    def write(text, name="counts.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "7,1200,0",
        "7;1200;0\n",
        "7 1200 0\n",
        "7\n1200\n0",
        "count\n7.0\n1.2e3\n0",
        "visitors\n7\n1200\n0",
        "Counts, spring survey\n\nn\n7\n1200\n0\n",
        "counts,7,1200,0",
        'a,7\nb,"1,200"\nc c,0',
        "a;7\nb;1.200\nc c;0",
        "a\t7\nb\t1 200\nc c\t0",
        "a,7.000\nb,1200.000\nc c,0.000",
        "a;7,0\nb;1200,0\nc c;0,0",
        " C  C ,0\nB,1200\na,7",
        "b,1200\na,7",
        "7,a\n1200,b\n0,c c",
        ",0\nb,1200\na,7\nc c,0",
        ",0\n0,7\n1,1200\n2,0",
        '"","Var1","Freq"\n"1","a",7\n"2","b",1200\n"3","c c",0',
        "Title,,\n,,\nbrand,sold,share\na,7,0.6%\nb,1200,99.4%\nc c,0,0%\nTotal,1207,100%",
        "day,brand,count\n1,a,3\n1,b,1200\n2,a,4",
        "c c,a,b\n0,7,1200",
        ",b,a,c c,Total\ncount,1200,7,0,1207",
        ",a,b,c c\n0,7,1200,0",
        "label,a,b,c c\ncount,7,1200,0",
        "a\n" * 7 + "B\n" * 1200,
        "y\n" + "a\n" * 7 + "b\n" * 1200,
        ",".join("a" * 7 + "b" * 1200),
        "".join(f"{1000 + 2 * i},{y}\n" for i, y in enumerate("a" * 7 + "b" * 1200)),
        "id,age,y\n" + "".join(f"{i},{i % 9},{y}\n" for i, y in enumerate("a" * 7 + "b" * 1200)),
    ],
    ids=lambda text: ascii(text)[:40],
)
def test_layouts_give_the_clean_counts(write, text):
    counts = read_counts_file(write(text), WORDS).counts
    assert [counts.get(label, 0) for label in WORDS] == [7, 1200, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3\n1\n2", [3, 1, 2]),
        ("3,1,2", [3, 1, 2]),
        ("3,1\n1,2\n2,3", [2, 3, 1]),
        ("1,2,3\n5,6,7", [5, 6, 7]),
        ("1\n2\n2\n3\n3\n3\n3.0", [1, 2, 4]),
        ("y\n1\n2\n2\n3", [1, 2, 1]),
        ("id,y\n1,3\n2,3\n3,1\n4,3", [1, 0, 3]),
        ("id,y\n1,3\n2,3", [0, 0, 2]),
    ],
)
def test_columns_that_are_only_numbered(write, text, expected):
    counts = read_counts_file(write(text), NUMBERS, named=False).counts
    assert [counts.get(label, 0) for label in NUMBERS] == expected


@pytest.mark.parametrize("text", ["p,7\nq,8\nr,9", "y,n\np,7\nq,8\nr,9", "p,q,r\n7,8,9"])
def test_counts_name_the_columns_of_an_unlabelled_matrix(write, text):
    tally = read_counts_file(write(text), NUMBERS, named=False)
    assert (tally.labels, tally.counts) == (["p", "q", "r"], {"p": 7, "q": 8, "r": 9})


@pytest.mark.parametrize(
    ("text", "labels", "message"),
    [
        ("7,8", WORDS, "there are 2 counts, but 3 are needed"),
        ("3\n2\n1\n1", NUMBERS, "there are 4 counts, but 3 are needed"),
        ("3\n2\n2", NUMBERS, "may be counts or one observation a line"),
        ("a,7\nb,-1\nc c,0", WORDS, "line 2: a count cannot be negative"),
        ("a,7\nb,2.5\nc c,0", WORDS, "line 2: a count must be a whole number"),
        ("a,7\nb,1.200\nc c,0", WORDS, "thousands or decimals"),
        ("a,7\nb,\nc c,0", WORDS, "line 2: the count is blank"),
        ("a,20%\nb,80%", WORDS, "is a share"),
        ("a,7\nb,8\ncc,9", WORDS, "line 3: unknown label 'cc'; did you mean 'c c'"),
        ("p,7\nq,8\nr,9", WORDS, "line 1: unknown label 'p'"),
        ("y\nd\na\na", WORDS, "line 2: unknown label 'd'"),
        ("y,count\na,7\nb,8\na,9", WORDS, "line 4: 'a' is given twice"),
        ("a,7\nb,8\na,9", WORDS, "not clear which numbers are counts"),
        ("y,2023,2024\na,7,1\nb,8,2\nc c,9,4", WORDS, "not clear which numbers are counts"),
        ("x,y\na,b\na,a\nb,a", WORDS, "'x', 'y' all hold labels"),
        ("a,7\nb,8\nTotal,20", WORDS, "line 3: unknown label 'Total'"),
        ("a,b,c c", WORDS, "with no count"),
        ("label,count", WORDS, "no counts"),
    ],
)
def test_faults_are_named(write, text, labels, message):
    with pytest.raises(InputError, match=message):
        read_counts_file(write(text), labels)


def test_a_choice_of_reading_is_noted(write):
    assert (
        "3 single observations under 'y'" in read_counts_file(write("y\na\nb\na"), WORDS).notes[0]
    )
    assert "no count of 'c c'" in read_counts_file(write("a,1\nb,2"), WORDS).notes[0]


def test_incomplete_tables(write):
    factors = {"first": ["no", "yes"], "second": ["no", "yes"]}
    counted = write("Survey\n\nSecond,First,n\nno,yes,5\n,no,2\nno,yes,1\nTotal,,8")
    assert read_table_file(counted, factors).counts == {("yes", "no"): 6, ("no", ""): 2}
    single = write("id,first,second\n1,no,NA\n2,no,NA\n3,yes,yes")
    assert read_table_file(single, factors).counts == {("no", "NA"): 2, ("yes", "yes"): 1}
    with pytest.raises(InputError, match="did you mean 'frist'"):
        read_table_file(write("frist,second\nno,no"), factors)


@pytest.mark.parametrize(
    "text", ["0,1.5\n0,1.5\n6,", "0,1.5,2\n6,NA,1", "R;L;count\n1,5;0;2\n;6;1"]
)
def test_intervals(write, text):
    assert read_intervals_file(write(text)).counts == {("0", "3/2"): 2, ("6", ""): 1}


def test_stan_draws_lose_their_warm_up(write):
    text = "# a = 1\nlp__,p\n-9,0.9\n# Adaptation terminated\n# 1, 2\n-1,{}\n-2,0.5\n#\n# Time: 1\n"
    draws = read_draws([write(text.format(0.25), "1.csv"), write(text.format(0.75), "2.csv")])
    assert draws["p"].tolist() == [[0.25, 0.5], [0.75, 0.5]]


def test_draws_are_split_by_their_chain_column(write):
    draws = read_draws([write(".chain;p\n1;0,1\n2;0,3\n1;0,2\n2;0,4")])
    assert {name: v.tolist() for name, v in draws.items()} == {"p": [[0.1, 0.2], [0.3, 0.4]]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.1\n0.2", "must name the columns"),
        ("p\n", "no draws"),
        ("p\n0.1\nx\n0.2", "line 3: in column 'p', 'x' is not a number"),
        ("chain,p\n1,0.1\n1,0.1\n2,0.1", "equally long"),
    ],
)
def test_faulty_draws(write, text, message):
    with pytest.raises(InputError, match=message):
        read_draws([write(text)])


def test_any_table_is_read_or_refused(write):
    rng, read = random.Random(6), 0
    cells = [
        "",
        "0",
        "1",
        "2",
        "0,5",
        "a",
        "b",
        "Total",
        "count",
        "id",
        "-",
        "2-Jan",
        "# x",
        '"',
        "²",
    ]
    readers = [read_intervals_file, lambda p: read_draws([p]), lambda p: read_matrix_file(p, "Z")]
    readers += [lambda p: read_counts_file(p, WORDS), lambda p: read_counts_file(p, NUMBERS, False)]
    for _ in range(200):
        some, width = rng.sample([*cells, "Source: a"], 4), rng.randint(1, 4)
        lines = [
            rng.choices(some, k=rng.choice([width] * 5 + [0, 2])) for _ in range(rng.randint(1, 4))
        ]
        path = write("\n".join(map(rng.choice(",;").join, lines)))
        for reader in readers:
            with contextlib.suppress(InputError):
                reader(path)
                read += 1
    assert 0 < read < 500
