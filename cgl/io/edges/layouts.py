"""Which column of a table of timed edges holds what, and what its layout says of the graph.

The file may have any name. Its cells are divided as in CSV, by `::`, or by any mix of spaces and
tabs. `--column from=…`, `to=…` and `timestamp=…` name a column by its header, or by its position
from 1. Other columns are ignored.

With no header, a row is `source target time` or `source target rating time`, as SNAP has them.
MovieLens's `u.data` and `ratings.dat` are of that kind, with two sides. So is a table whose
headers name users and items, such as `userId` and `movieId`, and SNAP's MOOC actions. In JODIE's
files, the cells under `comma_separated_list_of_features` are the edge's features. In IBM's AML
transactions, a node is a bank together with an account.

KONECT's files begin with `% asym`, `% sym` (no direction) or `% bip` (two sides), or are named
`out.NAME`. Their third column is a weight, and their fourth the time. Unless the first line says
that weights are signed or are ratings, a weight of −1 removes an edge. Such a row is dropped and
counted, and the edge stays in the graph.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from pathlib import Path

from cgl.common.errors import InputError
from cgl.io.cells import TABLE_ENDINGS
from cgl.io.edges.sides import BY_POSITION, Sides
from cgl.io.tables import Table, bare
from cgl.io.text import BLANKS, MARKS

ROLES = ("from", "to", "timestamp")
USERS = ("user", "customer", "reviewer", "buyer", "student", "visitor")
ITEMS = ("item", "movie", "product", "book", "song", "track", "artist", "business", "course")
#: What headers call the sources and the targets. The first pair that a table has is taken.
ENDS = (
    (
        ("source", "src", "from", "sender", "u", "FromNodeId", "from_address", "source_id"),
        (
            *("target", "dst", "to", "receiver", "destination", "v", "i", "ToNodeId"),
            *("to_address", "target_id", "recipient"),
        ),
    ),
    tuple(tuple(word + end for word in words for end in ("_id", "")) for words in (USERS, ITEMS)),
    (("i", "node1", "id1"), ("j", "node2", "id2")),
    (("user_id",), ("target_id",)),
)
TIMES = (
    *("time", "timestamp", "t", "ts", "unixts", "unixtime", "date", "datetime"),
    *("UnixTimestamp", "block_timestamp", "block_time"),
)
#: A table with such a column is a log of transactions, some of whose rows do not count.
_OF_TRANSACTIONS = ("value", "amount", "tokenvalue", "quantity", "hash", "txhash", "iserror")
_BANKS = ("frombank", "tobank")  # each stands before its `Account`
_MANY_CELLS = "commaseparatedlistoffeatures"
_MOOC = ["actionid", "userid", "targetid", "timestamp"]
_KONECT = re.compile(r"% ?(sym|asym|bip)\b ?(\w*)")
_NEGATIVE_WEIGHTS = ("signed", "multisigned", "weighted", "multiweighted")
_DATE_AND_CLOCK = re.compile(r"\w+[-/.]\w+[-/.]\d+ \d\d?:\d\d")
#: How a time begins.
TIME = re.compile(r"[-+]?[0-9]|[a-zA-Z]{3,9}[-. ]+[0-9]{1,2}\W+[0-9]{4}")
#: Of a line that begins with `#` or `%`, a first cell that is surely no id.
SURELY_COMMENT = r"^\s*[#%]+(\s|$)|:$"

Row = list[str]
Columns = Mapping[str, str]


@dataclass(frozen=True)
class Layout:
    """How to read one table. Columns are given by their positions, from 0."""

    roles: list[int]  # of the sources, the targets and the times
    has_header: bool
    sides: Sides | None = None
    users: str = ""  # the header of the one end that names users, if only one does
    undirected_because: str = ""
    banks: Sequence[int] = ()  # of the sources and of the targets
    features: Sequence[int] = ()
    removals: int | None = None  # the column in which −1 removes an edge


def header_score(row: Row, columns: Columns) -> int:
    """More than 1 for a header, by the roles that it names, and 1 for a row that is an edge."""
    if not row or not row[0].startswith(MARKS):
        named = _roles_named(row, columns)
        if named == len(ROLES) or (named > 1 and not _is_edge(row)):
            return named
    return int(_is_edge(row) and not _is_comment(row))


def header_in(rows: list[Row], delimiter: str | None, columns: Columns) -> tuple[int, Row]:
    """How many of these first rows come before the edges, and the header, which may be empty."""
    merits = [header_score(row, columns) for row in rows]
    if max(merits, default=0) > 1:
        return (at := merits.index(max(merits))) + 1, rows[at]
    lines = [i for i, row in enumerate(rows) if not _is_comment(row)]
    edges = [i for i in lines if merits[i] or not re.search(r"[^\W\d]", "".join(rows[i]))]
    if not edges:
        return (lines[0] + 1, rows[lines[0]]) if lines else (len(rows), [])
    odd = [i for i in edges if not rows[i][0].isdecimal()]
    if len(edges) - len(odd) >= 10 and odd == edges[: len(odd)]:
        numbered = [rows[i] for i in edges[len(odd) :]]
        titles = list(takewhile(lambda i: _is_title(rows[i], numbered), odd))
        lines, edges = ([i for i in each if i not in titles] for each in (lines, edges))
    width = _width(rows[edges[0]])
    above = max((i + 1 for i in lines if i < edges[0]), default=0)
    last = rows[above - 1] if above else []
    if _width(last) == width or (delimiter != BLANKS and sum(map(bool, last)) >= len(ROLES)):
        return above, last
    for at in range(above, edges[0]):  # a header may be written as a comment
        names = rows[at][delimiter == BLANKS and rows[at][:1] in (["#"], ["%"]) :]
        if _width(names) == width and _roles_named(names, columns) == len(ROLES):
            return at + 1, names
    return edges[0], []


def is_log(header: Row) -> bool:
    """Whether this header is one of transactions, and of no layout of edges."""
    usual, users_and_items = (_named(header, [*pair], {}) == 2 for pair in ENDS[:2])
    if _banks(header) or (users_and_items and not usual):
        return False
    return any(bare(cell).startswith(_OF_TRANSACTIONS) for cell in header)


def names_edges(header: Row, columns: Columns) -> bool:
    """Whether this header has the columns of timed edges, under their usual or given names."""
    at = {str(i + 1): cell for i, cell in enumerate(header)}
    names = {role: at.get(name, name) for role, name in columns.items()}
    return _roles_named(header, names) == len(ROLES)


def konect_words(name: str, rows: list[Row]) -> tuple[str, ...] | None:
    """What a file of KONECT says of its graph and of its weights. None for any other file."""
    if found := _KONECT.match(" ".join(next(filter(any, rows), []))):
        return found.groups()
    path = Path(name.lower().removesuffix(".gz"))
    endings = (*TABLE_ENDINGS, ".edges", ".tedges", ".dat")
    return ("", "") if path.name.startswith("out.") and path.suffix not in endings else None


def layout_of(table: Table, columns: Columns) -> Layout:
    """Find the table's header. Raises `InputError` if a needed column is missing."""
    above, header = header_in(table.head, table.delimiter, columns)
    if table.has_own_header:
        above, header = 0, table.head[0]
    konect = konect_words(table.name, table.head)
    if header:
        table.start(above, header, repeats=not table.has_own_header)
        layout = _by_header(table, columns)
    else:
        layout = _by_position(table, above, columns, konect is not None)
    if len(set(layout.roles)) < len(ROLES):
        raise InputError(f"{table.name}: one column is named for two roles; check --column")
    if table.delimiter == BLANKS:
        _check_clock(table, layout.roles[2])
    if konect is None:
        return layout
    graph, weights = konect
    because = f"KONECT's first line says {graph}"
    removes = weights not in _NEGATIVE_WEIGHTS and not header and 2 not in layout.roles
    return replace(
        layout,
        sides=Sides(graph == "bip", because) if graph else layout.sides,
        undirected_because=because * (graph == "sym"),
        removals=2 if removes else None,
    )


def _by_header(table: Table, columns: Columns) -> Layout:
    headers, banks = table.headers, _banks(table.headers)
    ends = max(ENDS, key=lambda pair: _named(headers, [*pair], columns))
    roles = []
    for i, (role, names) in enumerate(zip(ROLES, (*ends, TIMES), strict=True)):
        if role in columns:
            roles.append(table.given(role, columns[role]))
        elif i < len(banks):
            roles.append(banks[i] + 1)
        else:
            roles.append(table.need(*names, remedy=f". Name it with --column {role}=NAME"))
    source, target = (headers[each] for each in roles[:2])
    items = [bare(each) in map(bare, ENDS[1][1]) for each in (source, target)]
    sides = None
    if sum(items) == 1:
        sides = Sides(True, f"the headers {source!r} and {target!r} name two kinds of node")
    elif list(map(bare, headers)) == _MOOC:
        sides = Sides(True, "it is the layout of SNAP's MOOC actions")
    users = [each for each in (source, target) if any(word in bare(each) for word in USERS)]
    features = range(0)
    if bare(headers[(last := _width(headers) - 1)]) == _MANY_CELLS:
        if table.has_own_header:
            raise InputError(
                f"{table.name}: pandas shifts the columns of JODIE's files, whose last header "
                "stands for many cells; name the file itself"
            )
        features = range(last, _width(next(filter(any, table.head[table.above :]), [])))
        table.headers = [*headers[:last], *(f"feature {i + 1}" for i in range(len(features)))]
    of_accounts = banks if [each + 1 for each in banks] == roles[:2] else ()
    of_users = users[0] if len(users) == 1 else ""
    return Layout(roles, True, sides, of_users, banks=of_accounts, features=features)


def _by_position(table: Table, above: int, columns: Columns, is_konect: bool) -> Layout:
    if not (rows := [row for row in table.head[above:] if not _is_comment(row)]):
        raise InputError(f"{table.name}: has no rows")
    if (width := _width(rows[0])) < len(ROLES):
        raise InputError(f"{table.name}: has no times; write each row as `source target time`")
    table.start(above, [str(i + 1) for i in range(width)])
    found = {role: table.given(role, columns[role]) for role in ROLES if role in columns}
    if "timestamp" not in found:
        # In `1,2,5,` the time may be missing, and 5 a rating.
        unsure = len(rows[0]) > width == 3 and table.delimiter in (",", ";")
        found["timestamp"] = _usual_time(table.name, rows[0][: width + unsure], is_konect)
    others = (i for i in range(width) if i not in found.values())
    roles = [found[role] if role in found else next(others) for role in ROLES]
    movielens = table.delimiter == "::" or Path(table.name.lower()).name == "u.data"
    return Layout(roles, False, Sides(True, "it is MovieLens's layout") if movielens else None)


def _usual_time(name: str, row: Row, is_konect: bool) -> int:
    """Where the times are, by the first row of a file with no header."""
    if is_konect:
        if len(row) < 4:
            raise InputError(
                f"{name}: has no times; in KONECT's files a third column is a weight. If it is a "
                "time here, give --column timestamp=3"
            )
        return 3
    time_before_weight = re.fullmatch(
        r"1\d{9}(\d{3})?(\.\d*)? -?\d{1,5}(\.\d*)?", " ".join(row[2:])
    )
    if len(row) > 4 or time_before_weight or not TIME.match(row[-1]):
        raise InputError(
            f"{name}: has {len(row)} columns and no header, and the last may not be the time; "
            + BY_POSITION
        )
    return len(row) - 1


def _check_clock(table: Table, time: int) -> None:
    """Blanks would make two columns of a date and its clock."""
    for row in table.head[table.above :]:
        for both in map(" ".join, pairwise(row[max(time - 1, 0) : time + 2])):
            if _DATE_AND_CLOCK.match(both) and not _is_comment(row):
                raise InputError(
                    f"{table.name}: spaces divide its columns, and also the time {both!r}. Such a "
                    "date needs a T before its clock, as in 2018-04-03T12:00:00, or tabs or commas "
                    "between the columns"
                )


def _banks(header: Row) -> list[int]:
    """The columns of the two banks, in IBM's layout."""
    cells = [*map(bare, header), ""]
    found = [cells.index(each) for each in _BANKS if each in cells]
    fits = len(found) == 2 and all(cells[each + 1] in ("account", "account1") for each in found)
    return found if fits else []


def _named(row: Row, names: list[Sequence[str]], columns: Columns) -> int:
    """How many of the first roles the row has a header for. A position names no header."""
    cells, count = set(map(bare, row)), 0
    for role, usual in zip(ROLES, names, strict=False):
        own = columns.get(role, "0")
        count += not cells.isdisjoint(map(bare, usual if own.isdecimal() else [own]))
    return count


def _roles_named(row: Row, columns: Columns) -> int:
    pairs = [[[bank] for bank in _BANKS]] if _banks(row) else ENDS
    return max(_named(row, [*pair, TIMES], columns) for pair in pairs)


def _width(row: Row) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell), default=0)


def _is_edge(row: Row) -> bool:
    """A cell of two numbers shows that the row was not split at all of its blanks."""
    if _width(row) < len(ROLES) or any(re.fullmatch(r"\d+\s+\d+", cell) for cell in row[:4]):
        return False
    return any(map(TIME.match, row))


def _is_title(row: Row, edges: list[Row]) -> bool:
    """Such as `Messages in 2004` or `%40 40 400`, above these edges between numbered nodes."""
    if row[0].startswith(MARKS) or (width := _width(row)) != _width(edges[0]):
        return True
    ends_alike = any(len(row[width - 1]) == len(each[_width(each) - 1]) for each in edges)
    return not ends_alike and not any(map(TIME.match, row[:2]))


def _is_comment(row: Row) -> bool:
    """Or is empty."""
    if not any(row) or not row[0].startswith(MARKS):
        return not any(row)
    return bool(re.search(SURELY_COMMENT, row[0])) or not _is_edge(row)
