"""One stream, saved in many ways, is one stream; what is ambiguous or inconsistent is refused."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgl.benchmarks.nodes.benchmark import NodeBenchmark
from cgl.common.errors import InputError
from cgl.io.request import Data

DAYS = pd.to_datetime(["2018-01-02", "2018-02-01", "2018-03-04"])
NODES = pd.DataFrame(
    {"id": list("abcd"), "label": list("xyxy"), "time": DAYS[[0, 0, 1, 2]], "f": [0.5, -1.25, 2, 7]}
)
EDGES = pd.DataFrame({"source": list("abc"), "target": list("bcd"), "time": DAYS})
CLOCKS = {
    "iso": lambda days: days.dt.strftime("%Y-%m-%d"),
    "dmy": lambda days: days.dt.strftime("%d.%m.%Y"),
    "mdy": lambda days: days.dt.strftime("%m/%d/%Y"),
    "named": lambda days: days.dt.strftime("%d %b %Y"),
    "s": lambda days: (days - pd.Timestamp(0)) // pd.Timedelta(seconds=1),
    "ms": lambda days: CLOCKS["s"](days) * 10**3,
    "us": lambda days: CLOCKS["s"](days) * 10**6,
    "ns": lambda days: CLOCKS["s"](days) * 10**9,
    "serial": lambda days: (days - pd.Timestamp("1899-12-30")).dt.days,
    "digits": lambda days: days.dt.strftime("%Y%m%d"),
    "year": lambda days: days.dt.year,
}


def read(nodes=NODES, edges=EDGES, save=None, **options):
    """`save` writes the nodes into a folder. Either table may also be the text of a CSV file."""
    with tempfile.TemporaryDirectory() as name:
        for stem, table in {"nodes": nodes, "edges": edges}.items():
            if save and stem == "nodes":
                save(table, Path(name))
            else:
                text = table if isinstance(table, str) else table.to_csv(index=False)
                Path(name, f"{stem}.csv").write_text(text, encoding="utf-8")
        return NodeBenchmark.load(Data(name, **options))


def timed(of_nodes, of_edges):
    return (
        NODES.assign(time=CLOCKS[of_nodes](NODES["time"])),
        EDGES.assign(time=CLOCKS[of_edges](EDGES["time"])),
    )


def assert_is_the_stream(data):
    assert (data.names.tolist(), data.label.tolist()) == (list("abcd"), [0, 1, 0, 1])
    assert (data.moments, data.lives[0].tolist()) == (3, [0, 0, 1, 2])
    assert data.edges[:3].tolist() == [[0, 1, 2], [1, 2, 3], [0, 1, 2]]
    assert data.x.tolist() == [[0.5], [-1.25], [2], [7]]


def parquet(table, folder):
    table.to_parquet(folder / "nodes.parquet")


def csv(table, folder):
    table.to_csv(folder / "nodes.csv")


SHUFFLED = NODES.iloc[[2, 0, 3, 1]]


@pytest.mark.parametrize("save", [parquet, csv])
@pytest.mark.parametrize(
    "nodes",
    [
        SHUFFLED,
        SHUFFLED.reset_index(),
        SHUFFLED.reset_index().reset_index(),
        SHUFFLED.reset_index(names="Unnamed: 0"),
        SHUFFLED.set_index("id"),
    ],
)
def test_an_index_is_never_a_feature(nodes, save):
    assert_is_the_stream(read(nodes, save=save))


def test_a_class_is_the_same_with_its_accent_stored_apart():
    assert read(NODES.assign(label=["\u00e9", "y", "e\u0301", "y"])).classes == ["y", "\u00e9"]


def test_parquet_knows_an_index_of_any_name():
    data = read(SHUFFLED.rename_axis("Paper"), save=parquet)
    assert_is_the_stream(data)
    assert any("an index, and no feature: paper" in note for note in data.notes)


def test_a_measurement_that_is_called_index_stays_a_feature():
    assert_is_the_stream(read(NODES.rename(columns={"f": "index"})))


@pytest.mark.parametrize(
    ("of_nodes", "of_edges", "options"),
    [
        *((clock, clock, {}) for clock in ("iso", "named", "s", "ms", "ns", "serial", "digits")),
        ("s", "ms", {}),
        ("ms", "s", {}),
        ("iso", "s", {}),
        ("iso", "ms", {}),
        ("serial", "iso", {"time_unit": "serial"}),
        ("iso", "ns", {"time_unit": "ns"}),
        ("dmy", "iso", {"date_order": "dmy"}),
        ("mdy", "mdy", {"date_order": "mdy"}),
    ],
)
def test_times_that_belong_together(of_nodes, of_edges, options):
    assert_is_the_stream(read(*timed(of_nodes, of_edges), **options))


@pytest.mark.parametrize(
    ("of_nodes", "of_edges", "options"),
    [
        ("serial", "iso", {}),
        ("iso", "serial", {}),
        ("serial", "s", {}),
        ("s", "us", {}),
        ("ms", "ns", {}),
        ("year", "iso", {}),
        ("year", "s", {}),
        ("year", "serial", {}),
        ("year", "digits", {}),
        ("serial", "digits", {}),
        ("digits", "iso", {}),
        ("digits", "s", {}),
        ("s", "ms", {"time_unit": "ms"}),
        ("serial", "iso", {"time_unit": "s"}),
    ],
)
def test_times_that_cannot_belong_together(of_nodes, of_edges, options):
    with pytest.raises(InputError, match=r"csv, line \d.* but .*csv, line \d.*cannot belong"):
        read(*timed(of_nodes, of_edges), **options)


def test_one_row_in_another_unit_is_refused():
    nodes, edges = timed("s", "s")
    edges.loc[1, "time"] *= 1000
    with pytest.raises(InputError, match=r"edges.csv, line 3.*cannot belong together"):
        read(nodes, edges)


@pytest.mark.parametrize(("clock", "never"), [("iso", "9999-12-31"), ("s", "253402300799")])
def test_a_removal_far_ahead_is_no_other_clock(clock, never):
    nodes, edges = timed(clock, clock)
    assert read(nodes, edges.assign(removed=never)).edges[3].tolist() == [3, 3, 3]


def test_an_ambiguous_date_asks_for_the_order():
    with pytest.raises(InputError, match=r"line 2.*--date-order dmy or --date-order mdy"):
        read(*timed("dmy", "dmy"))


def test_a_date_in_one_table_tells_nothing_wrong_of_the_other():
    """The nodes can only be day first and the edges only month first."""
    nodes = "id,label,time\na,x,13/01/2018\nb,y,13/01/2018\n"
    assert read(nodes, "source,target,time\na,b,01/13/2018\n").moments == 1


@pytest.mark.parametrize("options", [{}, {"decimal": "comma"}])
def test_decimal_commas(options):
    assert_is_the_stream(read(NODES.to_csv(index=False, sep=";", decimal=","), **options))


def test_one_decimal_mark_holds_for_all_features():
    nodes = "id;label;f;g\na;x;0,5;1.500\nb;y;-1;2.000\n"
    assert read(nodes, "source,target,time\na,b,1\n").x.tolist() == [[0.5, 1500], [-1, 2000]]


def test_an_ambiguous_feature_asks_for_the_mark():
    files = "id;label;f\na;x;1,500\nb;y;-2\n", "source,target,time\na,b,1\n"
    with pytest.raises(InputError, match=r"line 2.*'1,500'.*--decimal point or --decimal comma"):
        read(*files)
    assert read(*files, decimal="point").x.ravel().tolist() == [1500, -2]
    assert read(*files, decimal="comma").x.ravel().tolist() == [1.5, -2]


@pytest.mark.parametrize("column", ["f", "time"])
def test_points_that_seem_to_set_thousands_apart_ask_for_the_mark(column):
    nodes = pd.DataFrame({"id": ["a", "b"], "label": ["x", "y"], "time": [950, 1200]})
    files = nodes.assign(f=nodes["time"]).assign(**{column: ["950", "1.200"]}), "source,target\na,b"
    with pytest.raises(InputError, match=r"line 3.*'1.200'.*--decimal point or --decimal comma"):
        read(*files)
    data = read(*files, decimal="comma")
    assert (data.names.tolist(), data.x.ravel().tolist()) == (["a", "b"], [950, 1200])


def test_the_real_numbers_of_parquet_ignore_the_mark():
    nodes = NODES.assign(f=[1.125, 2.375, 3.625, 4.875])
    assert read(nodes, save=parquet, decimal="comma").x.ravel().tolist() == nodes["f"].tolist()


@settings(max_examples=8, derandomize=True, deadline=None)
@given(
    start=st.sampled_from([-50, 0, 1, 2018, 43_000, 5_000_000, 1_500_000_000, 1_500_000_000_000]),
    steps=st.lists(st.integers(0, 1000), min_size=2, max_size=8),
    step=st.sampled_from([0.25, 1, 86_400]),
)
def test_times_of_one_clock_count_by_their_order(start, steps, step):
    times = start + step * np.array(steps)
    ids = np.arange(len(times))
    nodes = pd.DataFrame({"id": ids, "label": ids % 2, "time": times})
    edges = pd.DataFrame({"source": ids[:-1], "target": ids[1:]})
    data = read(nodes, edges.assign(time=np.maximum(times[:-1], times[1:])))
    ranks = np.unique(times, return_inverse=True)[1]
    assert data.lives[0].tolist() == ranks[data.names.astype(int)].tolist()


def european(table, folder):
    table.to_csv(folder / "nodes.csv", sep=";", decimal=",")


def workbook(table, folder):
    table.to_excel(folder / "nodes.xlsx")


@pytest.mark.parametrize("save", [csv, european, parquet, workbook])
def test_boolean_features_are_ones_and_zeros(save):
    nodes = pd.get_dummies(NODES.assign(kind=list("aAab")), columns=["kind"])
    expected = nodes.drop(columns=["id", "label", "time"]).to_numpy(float)
    assert read(nodes, save=save).x.tolist() == expected.tolist()


def test_a_bad_cell_of_a_wide_table_is_named():
    x = pd.DataFrame(np.arange(4 * 300).reshape(4, -1)).add_prefix("x")
    nodes = NODES.drop(columns="f").join(x)
    assert read(nodes).x.tolist() == x.to_numpy().tolist()
    with pytest.raises(InputError, match="data row 3: column 'x298' is empty"):
        read(nodes.assign(x298=[1, 2, None, 4]), save=parquet)
