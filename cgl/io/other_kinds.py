"""What a file or folder is, when it is of a kind that is not read."""

import re
from pathlib import Path

_EXPORT = "export its table as CSV, Parquet or JSON"
_GRAPH = "save its transactions as a table, or a PyG graph with sweep.save_stream"
_UNPACK = "unpack it, and name its folder"
_STATIC = "with benchmark = classes"
_TABLES = "write a nodes.csv and an edges.csv"
MANY_GRAPHS = "a collection of many graphs; read it with benchmark = graphs"
#: By a file that only such a folder has. The first that fits is taken.
_BY_CONTENT = {
    "*.content": f"a static graph of LINQS; read it {_STATIC}",
    "out1_*.txt": f"a static graph of Geom-GCN; read it {_STATIC}",
    "ind.*.allx": (
        "Planetoid's pickles, which could run any code. If you trust them, load them with PyG's "
        "Planetoid and pass the graph to sweep.Data. Otherwise give --data pyg:Planetoid/NAME"
    ),
    "*_graph_indicator.txt": f"a TU data set, which is {MANY_GRAPHS}",
    "triplet-type-list.csv.gz": f"a graph of OGB with several node types; for one, {_TABLES}",
    "node-label.npz": f"a graph of OGB in its binary form, which is not read; {_TABLES}",
    "adj_full.npz": "a graph of GraphSAINT; give --data pyg:NAME, such as pyg:Flickr",
    "reddit_graph.npz": "DGL's Reddit; give --data pyg:Reddit",
}
_BY_ENDING = {
    (
        ".npz",
    ): f"a NumPy file of arrays, which only benchmark = classes reads; for others, {_GRAPH}",
    (".npy",): f"a NumPy file of arrays, which is not read; {_GRAPH}",
    (".pt", ".pth"): f"a PyTorch file, which is not read; {_GRAPH}",
    (".mat",): f"a MATLAB file, which is not read; {_GRAPH}",
    (".h5", ".hdf5", ".hdf"): f"an HDF5 file, which is not read; {_EXPORT}",
    (".graphml", ".gexf", ".gml"): f"a graph tool's file, which is not read; {_GRAPH}",
    (".sqlite", ".sqlite3", ".duckdb", ".db"): f"a database, which is not read; {_EXPORT}",
    (".feather", ".arrow"): f"an Arrow file, which is not read; {_EXPORT}",
    (".avro",): f"an Avro file, which is not read; {_EXPORT}",
    (".orc",): f"an ORC file, which is not read; {_EXPORT}",
    (".rds", ".rdata"): f"a file of R, which is not read; {_EXPORT}",
    (".numbers",): f"a Numbers workbook, which is not read; {_EXPORT}",
    (".pdf", ".doc", ".docx", ".rtf"): "a document, not a table",
    (".content", ".cites"): f"one of LINQS's two files; name their folder, {_STATIC}",
    (".ipynb",): "a Jupyter notebook, not a table",
    (".tar", ".tgz", ".7z", ".rar"): f"an archive; {_UNPACK}",
}
_BY_BEGINNING = {
    rb"version https://git-lfs": "a Git LFS pointer, not the data; fetch them with `git lfs pull`",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)": "a web page, not the data; download it again",
    rb"(\xef\xbb\xbf)?\s*<\?xml": f"an XML file, which is not read; {_EXPORT}",
    rb"PK\x03\x04": "a ZIP archive or a workbook; give it the ending .zip or .xlsx",
    rb"\x1f\x8b": "packed with gzip; give it the ending .gz",
    rb"PAR1\x15": "a Parquet file; give it the ending .parquet",
    rb"\x80[\x02-\x05]": "a pickle; only a networkx graph is read, as --data with the ending .pkl",
    rb"\x89PNG|\xff\xd8\xff": "an image, not a table",
}
_ELLIPTIC_PLUS = re.compile(
    r"(txs|wallets)_(features|classes|edgelist|features_classes_combined)\."
    r"|(AddrAddr|AddrTx|TxAddr)_edgelist\."
)


def by_ending(path: Path) -> str | None:
    """What the ending says that the file is, unless it may be a table."""
    if ".tar." in path.name.lower():
        return f"an archive; {_UNPACK}"
    ending = path.suffix.lower()
    return next((kind for endings, kind in _BY_ENDING.items() if ending in endings), None)


def folder_with(folder: Path, pattern: str) -> Path | None:
    """The folder, or else its subfolder `raw` as PyG and OGB make it, if it has such a file."""
    return next((each for each in (folder, folder / "raw") if any(each.glob(pattern))), None)


def by_content(folder: Path) -> str | None:
    """What a folder seems to be, by the names of its files."""
    return next((kind for mark, kind in _BY_CONTENT.items() if folder_with(folder, mark)), None)


def of_ogb(raw: Path) -> str | None:
    """What a folder with OGB's `edge.csv.gz` is, unless it has labelled nodes."""
    if (raw / "graph-label.csv.gz").exists():
        return (
            "one of OGB's ogbg data sets of many graphs, which is not read; with benchmark = "
            "graphs, give its mapping/mol.csv.gz or pass its PyG graphs to sweep.Data"
        )
    if not (raw / "node-label.csv.gz").exists():
        return "one of OGB's ogbl data sets; classifying its nodes needs a node-label.csv.gz"
    return None


def by_beginning(beginning: bytes) -> str | None:
    """What the first bytes say that a file is, unless it may be a table as text."""
    return next((kind for mark, kind in _BY_BEGINNING.items() if re.match(mark, beginning)), None)


def by_columns(name: str, columns: set[str]) -> str | None:
    """What a table is that lacks a needed column. `columns` are as `tables.bare` gives them."""
    file = Path(name).name
    if file.startswith("elliptic_txs_"):
        return "one of Elliptic's three files, which are read together; name their folder"
    if _ELLIPTIC_PLUS.match(file) or columns & {"inputaddress", "outputaddress", "txid1"}:
        return (
            "one of Elliptic++'s files, which are not read; write its graph as a node stream, "
            "in a nodes.csv and an edges.csv"
        )
    if columns & {"tokenid", "nft"}:
        return "a list of NFT transfers, which have no amounts that could be added"
    return None
