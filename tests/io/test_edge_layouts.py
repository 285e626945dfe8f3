"""Edge lists as they are published: their columns, their sides and their direction."""

import json
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import TemporalData

from cgl.benchmarks.links.benchmark import LinkBenchmark
from cgl.benchmarks.links.reading import read_edges, read_rows
from cgl.common.errors import InputError
from cgl.io.loading import load_data
from cgl.io.request import Data
from cgl.tasks.link.prediction import _wanted_sources
from sweep.prediction.request import Request
from tests.commands import inline
from tests.io.transactions.logs import LOG, load, saved

#: 12 users and 10 items, each numbered from 1, or else 12 people. Ten rows join equal numbers.
ROWS = [(i % 12 + 1, i // 12 + 1, 5000 + 20 * i) for i in range(120)]
APART = [(f"source:{u}", f"target:{v}", t) for u, v, t in ROWS]
TOGETHER = [(str(u), str(v), t) for u, v, t in ROWS if u != v]
JODIE = "user_id,item_id,timestamp,state_label,comma_separated_list_of_features\n"
ANIME = "user_id,anime_id,time\n" + "".join(f"{u},{v},{t}\n" for u, v, t in ROWS)
TIME_FIRST = {"timestamp": "1", "from": "2", "to": "3"}


def lines(form, rows=ROWS):
    return "".join(form.format(*row) + "\n" for row in rows)


def rows_of(edges):
    return list(zip(*edges.names[edges.ends].tolist(), edges.time.tolist(), strict=True))


def dropped(edges):
    return edges.inputs[-1].dropped


@pytest.fixture
def read(tmp_path):
    def read(text, name="edges.txt", reader=read_edges, **options):
        return reader(Data(saved(tmp_path / name, text), **options))

    return read


@pytest.mark.parametrize(
    ("name", "text", "options", "because"),
    [
        ("r.csv", "userId,movieId,rating,timestamp\n" + lines("{},{},4.0,{}"), {}, "'movieId'"),
        ("r.csv", "quantity,customer,product,time\n" + lines("2,{},{},{}"), {}, "'product'"),
        ("r.txt", "# time item user\n" + lines("{2} {1} {0}"), {}, "'item'"),
        ("out.purchases", "% bip unweighted\n" + lines("{} {} 1 {}"), {}, "says bip"),
        ("u.data", lines("{}\t{}\t3\t{}"), {}, "MovieLens"),
        ("ratings.dat", lines("{}::{}::3::{}"), {}, "MovieLens"),
        ("a.edges", lines("{} {} {}"), {"sides": "two"}, "--sides two"),
        ("a.csv", "source,target,time\n" + lines("{},{},{}"), {"sides": "two"}, "--sides two"),
        ("t.csv", "from,to,time,value\n" + lines("{},{},{},1"), {"sides": "two"}, "--sides two"),
        ("m.tsv", "ACTIONID\tUSERID\tTARGETID\tTIMESTAMP\n" + lines("0\t{}\t{}\t{}"), {}, "MOOC"),
        ("a.csv", ANIME, {"sides": "two", "columns": {"to": "anime_id"}}, "--sides two"),
    ],
    ids=range(11),
)
def test_user_7_and_item_7_are_two_nodes(read, name, text, options, because):
    edges = read(text, name, **options)
    assert rows_of(edges) == APART
    assert edges.is_target.tolist() == [each.startswith("target") for each in edges.names]
    assert (len(edges.names), edges.file_ids, edges.directed) == (22, None, True)
    assert "two sides, 12 sources and 10 targets" in edges.reading[-2]
    assert because in edges.reading[-2]


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("out.messages", "% asym positive\n% 120 12 12\n" + lines("{} {}\t1 {}"), {}),
        (
            "m.txt",
            "% asym\n" + lines("{}\t{}\t1\t{}", ROWS[:110]) + lines("{} {} 1 {}", ROWS[110:]),
            {},
        ),
        ("a.tedges", lines("{} {}\t{}"), {"sides": "one"}),
        ("a.dat", lines("{2}\t{0}\t{1}\t1A\t2B"), {"sides": "one", "columns": TIME_FIRST}),
        ("a.dat", lines("{2} {0} {1}"), {"sides": "one", "columns": {"timestamp": "1"}}),
        ("a.csv", "when,a,b\n" + lines("{2},{0},{1}"), {"columns": TIME_FIRST}),
        ("a.csv", "t,i,j\n" + lines("{2},{0},{1}"), {}),
        ("a.csv", "#,source,target,time\n" + lines("7,{},{},{}"), {}),
        ("a.csv", "user,item,time\n" + lines("{},{},{}"), {"sides": "one"}),
        ("a.csv", ("src,dst,ts\n" + lines("{},{},{}")).replace("\n", "\r"), {}),
        ("a.csv", "Messages from 2004\n\nsrc,dst,ts\n" + lines("{},{},{}"), {}),
        ("a.csv", "sep=;\nsrc;dst;ts\n" + lines("{};{};{},0"), {}),
        ("a.txt", "All our messages in 2004\n" + lines("{} {} {}"), {"sides": "one"}),
        ("a.txt", '"from" "to" "time"\n' + lines('"{}" "{}" {}'), {}),
        ("a.txt", "# src dst time\n# Nodes: 12\n" + lines("{} {} {}"), {}),
        (
            "a.csv",
            "from_user,to_user,time\n" + lines("{},{},{}"),
            {"columns": {"from": "1", "to": "2"}},
        ),
    ],
    ids=range(16),
)
def test_one_side(read, name, text, options):
    edges = read(text, name, **options)
    assert (rows_of(edges), edges.is_target, edges.directed) == (TOGETHER, None, True)
    assert edges.file_ids.tolist() == list(map(int, edges.names))
    assert (dropped(edges)["self_loops"], edges.inputs[0].kept) == (10, 110)


def test_sides_that_share_no_id_keep_their_ids(read):
    rows = [(u, v + 12, t) for u, v, t in ROWS]
    table = read(",u,i,ts,label,idx\n" + lines("0,{},{},{}.0,0,1", rows), "ml_shop.csv")
    assert table.is_target.tolist() == (table.file_ids > 12).tolist()
    assert rows_of(table) == [(str(u), str(v), t) for u, v, t in rows]
    assert read_edges(Data(TemporalData(*torch.tensor(rows).T))).fingerprint == table.fingerprint
    log = "from,to,time,value,isError,user,item\n" + lines("{},{},{},1,0,a,b", rows)
    assert read(log + "13,1,9,1,1,a,b\n").fingerprint == table.fingerprint
    assert read(lines("{} {} {}", rows), sides="two").fingerprint == table.fingerprint
    assert read(lines("{} {} {}", rows), columns={"from": "1"}).fingerprint == table.fingerprint


@pytest.mark.parametrize("width", [1, 172])
def test_jodies_last_header_stands_for_the_features(read, width):
    features = np.random.default_rng(0).normal(size=(120, width)).astype(np.float32)
    rows = [(*row, ",".join(map(str, x))) for row, x in zip(ROWS, features, strict=True)]
    edges = read(JODIE + lines("{},{},{}.0,0,{}", rows[::-1]), "wikipedia.csv")
    assert (rows_of(edges), dropped(edges), edges.edge_x.dtype) == (APART, {}, np.float32)
    np.testing.assert_array_equal(edges.edge_x, features)
    assert edges.reading[0] == (
        "The sources are in column 1 (user_id), the targets in column 2 (item_id), "
        "and the times in column 3 (timestamp)."
    )


def test_jodies_file_is_refused_where_pandas_has_shifted_its_columns(tmp_path):
    frame = pd.read_csv(saved(tmp_path / "a.csv", JODIE + lines("{0},{1},{2},0,{0},{1},{2}")))
    with pytest.raises(InputError, match="name the file itself"):
        read_edges(Data(frame))


def test_messages_of_pyg_stay_with_their_edges():
    source, target, time = torch.tensor(ROWS[::-1]).T
    edges = read_edges(Data(TemporalData(source, target, time, msg=time[:, None] / 4)))
    assert rows_of(edges) == TOGETHER
    assert edges.edge_x.tolist() == [[t / 4] for _, _, t in TOGETHER]


def test_sides_direction_and_features_each_change_the_fingerprint(read):
    text = JODIE + lines("{},1{}0,{},0,0.5")
    options = ({}, {"sides": "one"}, {"direction": "undirected"})
    found = [read(text, **each) for each in options] + [read(text.replace("0.5", "2"))]
    assert all(rows_of(each) == rows_of(found[0]) for each in found)
    assert len({each.fingerprint for each in found}) == 4


def test_konect_says_that_edges_have_no_direction(read):
    text = "% sym positive\n" + lines("{} {} 1 {}")
    assert [({u, v}, t) for u, v, t in rows_of(read(text))] == [({u, v}, t) for u, v, t in TOGETHER]
    assert not read(text).directed
    assert read(text).reading[-1].endswith("no direction, because KONECT's first line says sym.")
    assert read(text, direction="directed").directed


def test_a_weight_of_minus_one_is_no_new_edge_unless_weights_have_signs(read):
    rows = "1 2 +1 10\n2 3 1 20\n1 2 -1 30\n"
    edges = read("% asym dynamic\n" + rows)
    assert rows_of(edges) == [("1", "2", 10), ("2", "3", 20)]
    assert dropped(edges) == {"comments": 1, "removals": 1}
    assert "removes an edge" in edges.notes[0]
    assert len(read("% asym signed\n" + rows).time) == 3


@pytest.mark.parametrize("header", ["source,target,time\n", ""])
def test_ids_may_begin_with_a_hash(read, header):
    edges = read(header + "#a,#b,1\n# a remark, in passing\n#b,c,2\n%d,#a,3\n#end\n")
    assert rows_of(edges) == [("#a", "#b", 1), ("#b", "c", 2), ("%d", "#a", 3)]
    assert dropped(edges) == {"comments": 2}


def test_below_a_header_a_full_row_with_a_time_is_an_edge(read):
    edges = read('u,v,t\n#,a,1\n"# 5",a,2\n# one, two, three\nb,a,3\n')
    assert rows_of(edges) == [("#", "a", 1), ("# 5", "a", 2), ("b", "a", 3)]
    assert dropped(edges) == {"comments": 1}


def test_quotes_between_blanks_hold_one_cell(read):
    edges = read('"from" "to" "time"\n"Ann Lee" "b" "1970-01-01 00:01"\n"b" c 1970-01-02\n')
    assert rows_of(edges) == [("Ann Lee", "b", 60), ("b", "c", 86400)]


@pytest.mark.parametrize(
    ("delimiter", "at", "comment"),
    [
        (" ", 110, "#second part of file\n"),
        (" ", 110, "#second part here\n"),
        (",", 110, "# part two, made on Monday, by Ann, Bob, Cy, and Di\n"),
        (" ", 0, "# licence line\n" * 120),
        (",", 0, "# licence line\n" * 120),
        (" ", 0, "%12 12 1200\n"),
        (" ", 0, "Messages of 12\n"),
    ],
    ids=range(7),
)
def test_comments_and_titles_are_counted_and_do_no_harm(read, delimiter, at, comment):
    form = delimiter.join(["{}"] * 3)
    edges = read(lines(form, ROWS[:at]) + comment + lines(form, ROWS[at:]), sides="one")
    assert rows_of(edges) == TOGETHER
    assert dropped(edges) == {"comments": comment.count("\n"), "self_loops": 10}


@pytest.mark.parametrize("first", [("-1", "3", 7), ("admin", "3", 7), ("admin", "root", 4999)])
def test_an_odd_first_id_makes_no_header(read, first):
    assert rows_of(read(lines("{} {} {}", [first, *ROWS]), sides="one")) == [first, *TOGETHER]


def test_dates_in_any_form(read):
    text = "source,target,date\na,b,03/04/2018\nb,c,04/03/2018\n"
    assert read(text, date_order="dmy").names.tolist() == ["b", "c", "a"]
    assert read(text, date_order="mdy").names.tolist() == ["a", "b", "c"]
    assert read('a,b,"Apr 3, 2018"\nb,c,4 March 2018\n').names.tolist() == ["b", "c", "a"]
    with pytest.raises(InputError, match="--date-order dmy or --date-order mdy"):
        read(text)


AML = """Timestamp,From Bank,Account,To Bank,Account,Amount Received,Is Laundering
2022/09/01 00:20,010,80A,020,80A,5.5,0
2022/09/01 00:21,020,80A,010,80B,7,1
"""


def test_ibms_accounts_belong_to_their_banks(read, tmp_path):
    edges = read(AML, "HI-Small_Trans.csv")
    start = pd.Timestamp("2022-09-01 00:20").timestamp()
    assert rows_of(edges) == [("010/80A", "020/80A", start), ("020/80A", "010/80B", start + 60)]
    assert read(AML.replace(",", "\t")).fingerprint == edges.fingerprint
    columns = {"from": "3", "to": "5", "value": "Amount Received"}
    log = load(tmp_path / "HI-Small_Trans.csv", ["80B"], columns=columns)
    assert log.accounts[log.receiver].tolist() == ["80A", "80B"]


def test_a_position_never_makes_a_header_of_a_logs_first_row(tmp_path):
    path = saved(tmp_path / "log.csv", LOG.to_csv(index=False, header=False))
    with pytest.raises(InputError, match="no column '1'"):
        load(path, columns={"from": "1", "to": "2", "timestamp": "3", "value": "4"})


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("out.untimed", "% asym posweighted\n" + lines("{} {} {}"), {}, "no times.*a weight"),
        ("out.untimed", lines("{} {} {}"), {}, "no times.*a weight"),
        ("a.txt", lines("{} {} {}"), {}, "1 is both a source and a target.*--sides one.*two"),
        ("a.txt", lines("{2} {0} {1}"), {}, "share 0 of 12 ids.*--sides two.*timestamp=1"),
        ("a.txt", lines("{2} {0} {1}"), {"sides": "one"}, "share 0 of 12 ids"),
        ("a.txt", lines("{2} {0} {1} 1A 2B"), {}, "5 columns and no header.*timestamp=1"),
        ("a.txt", lines("{0} {1} 150000{2} {0}"), {"sides": "one"}, "last may not be the time"),
        ("a.txt", lines("{} {} {}"), {"columns": {"from": "4"}}, "no column '4'"),
        ("a.txt", lines("{} {} {}"), {"columns": {"from": "3"}}, "one column is named for two"),
        ("a.csv", "1,2,5,\n2,1,4,\n", {"sides": "one"}, "last may not be the time"),
        ("a.csv", "u,v,t\na,b,950\nb,c,1.200\n", {}, "line 3.*--decimal point or"),
        ("a.csv", "u,v,t\na,b,1\n#b,c,n/a\n", {}, "line 3.*holds 'n/a'"),
        ("a.txt", "a b 1\n#b c 2\n", {}, "line 2.*may be a comment or an edge"),
        ("a.txt", "a b 2018-01-01\nb c 2018\n", {}, "line 2.*all times must be numbers, or"),
        ("a.csv", JODIE + "1,1,5,0,1,2\n1,2,6,0,1\n", {}, "line 3.*fewer fields"),
        ("a.csv", JODIE + "1,1,5,0,1,2\n1,2,6,0,1,nan\n", {}, "line 3.*'feature 2' holds 'nan'"),
        ("a.csv", ANIME, {"columns": {"to": "anime_id"}}, "'user_id' names users.*--sides two"),
        (
            "a.inter",
            "user_id:token,item_id:token,t\n" + lines("{},{},{}"),
            {"columns": {"from": "1", "to": "2"}},
            "names users",
        ),
        ("a.txt", lines("{2} {0} {1}"), {"columns": {"timestamp": "3"}}, "share 0 of 12 ids"),
        ("a.txt", lines("0 {1} {2}"), {"sides": "one"}, "ids. To settle.*from=1 --column to=2"),
        ("a.txt", "u v t\na b 1\n# part 2\n", {}, "line 3.*may be a comment or an edge"),
        ("a.txt", lines("{} {} 2018-04-03 12:00:00"), {}, "needs a T.*tabs or commas"),
        ("a.txt", lines("{} {} 2018-04-03 12:00"), {"columns": {"timestamp": "3"}}, "needs a T"),
        ("a.txt", "u v t\n" + lines("{} {} 03/04/2018 9:00"), {}, "needs a T"),
    ],
    ids=range(24),
)
def test_what_could_be_misread_is_refused(read, name, text, options, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(text, name, **options)


def random_ends(seed, sources=150, targets=150, rows=1500):
    """Two sides that are numbered apart, each with its popular nodes among the low numbers."""
    random = np.random.default_rng(seed)
    return [(size * random.random(rows) ** 2).astype(int) + 1 for size in (sources, targets)]


def listed(source, target):
    return lines("{} {} {}", zip(source, target, range(len(source)), strict=True))


@pytest.mark.parametrize("sizes", [(150, 150), (30, 400), (900, 900), (8, 8)])
def test_two_sides_are_never_taken_for_one(read, sizes):
    for seed in range(3):
        with pytest.raises(InputError, match="--sides two"):
            read(listed(*random_ends(seed, *sizes)))


@pytest.mark.parametrize("spread", [2, 8, 30])
def test_nor_are_two_sides_that_are_numbered_by_arrival(read, spread):
    ends = np.random.default_rng(0).normal(np.linspace(0, 300, 5000), spread, (2, 5000))
    with pytest.raises(InputError, match="--sides two"):
        read(listed(*(pd.factorize(each.astype(int))[0] for each in ends)))


def test_nor_are_two_sides_with_one_far_number(read):
    with pytest.raises(InputError, match="--sides two"):
        read(listed(*(np.append(each, 999_999) for each in random_ends(0))))


def test_data_that_show_one_side_need_no_option(read):
    source, target = random_ends(0)
    apart = source != target
    signs = {
        "answered": (np.append(source, target[:900]), np.append(target, source[:900])),
        "joins a number to itself": (source[apart], target[apart]),
        "share far more numbers": (source * 1009, target * 1009),
        "no numbers": ([f"n{each}" for each in source], [f"n{each}" for each in target]),
    }
    for because, ends in signs.items():
        edges = read(listed(*ends))
        assert edges.is_target is None and because in edges.reading[-2]


def test_the_rows_as_written_keep_self_loops_and_the_order_within_a_time(read):
    text = "u,i,ts\n9,8,2\n7,7,1\n3,2,1\n1,2,1\n2,1,2\n"
    rows = read(text, reader=read_rows)
    assert rows.file_ids[rows.ends].T.tolist() == [[7, 7], [3, 2], [1, 2], [9, 8], [2, 1]]
    assert rows_of(read(text)) == [("1", "2", 1), ("3", "2", 1), ("2", "1", 2), ("9", "8", 2)]
    assert (dropped(rows), dropped(read(text))) == ({}, {"self_loops": 1})


def test_describe_takes_the_options_and_knows_the_layouts(tmp_path):
    def nodes(name, text, *options):
        arguments = "--data", saved(tmp_path / name, text), "--set", "stages=4", "--json"
        return json.loads(inline("describe", *arguments, *options).stdout)["nodes"]

    assert nodes("a.csv", JODIE + lines("{},{},{},0,1,2")) == 22
    assert nodes("a.dat", lines("{2} {0} {1}"), "--column", "timestamp=1", "--sides", "one") == 12


@pytest.mark.parametrize(
    ("header", "options", "claimed"),
    [
        ("a,b,time", {}, False),
        ("a,b,time", {"columns": {"from": "a", "to": "b"}}, True),
        ("a,b,when", {"columns": TIME_FIRST}, True),
        ("a,b,time,amount", {"columns": {"from": "a", "to": "b"}}, False),
        ("source,target,time,weight", {}, False),
        ("source,target,time,weight", {"sides": "two"}, True),
        ("id1,id2,contact_time", {"direction": "undirected"}, True),
    ],
)
def test_the_options_help_to_pick_the_benchmark(tmp_path, header, options, claimed):
    path = saved(tmp_path / "a.csv", header + "\n" + lines("{},{},{}"))
    assert LinkBenchmark.claims(Data(path, **options)) == claimed


def test_a_source_may_be_listed_by_its_name_or_by_its_own_id(read, capsys):
    edges = read(lines("{} {} {}"), sides="two")
    listing = SimpleNamespace(accounts=pd.Index(["7", "source:8", "target:9"]))
    query = SimpleNamespace(
        wanted=partial(Request.wanted, listing), check_found=partial(Request.check_found, listing)
    )
    found = _wanted_sources(query, edges.names, edges.is_target)
    assert sorted(edges.names[found]) == ["source:7", "source:8"]
    assert "lack: 1, such as 'target:9'" in capsys.readouterr().err


def test_other_benchmarks_refuse_the_options():
    with pytest.raises(InputError, match="benchmark = links"):
        load_data(Data(LOG, ["a"], sides="two"), list)
