"""Print the validation ACC of each baseline's strengths, averaged over GNNs and search seeds.

    cgl-sweep run --grid scripts/calibration.toml --data PATH --out DIR
    python scripts/calibrate.py DIR

The default of a strength on subgraphs is the best value here, on XBlock's first-order data. No test
score is read. Models hardly forget on those data, so weak strengths differ by little more than
noise, and the best pair for TWP is the weakest that was tried. The protocol `paper` has raw
features, and so gradients of another size. Its strengths come from `--set protocol=paper`.

On nodes, each default is the largest power of ten that kept the validation PM within about one
point of naive training's. That was on the synthetic stream, with a GCN, three seeds, 50 epochs and
a learning rate of 0.01.

`twp` was calibrated with GCN and GIN, on the strengths 0.01, 1e4, 1e6 and 1e8 for each term. On
nodes it has its authors' strengths.
"""

import argparse
from pathlib import Path

import pandas as pd

STRENGTHS = {
    "ewc": ["ewc_lambda"],
    "lwf": ["lwf_lambda"],
    "mas": ["mas_lambda"],
    "twp": ["twp_lambda_loss", "twp_lambda_topology"],
    "twp_formula": ["twp_lambda_loss", "twp_lambda_topology"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the results of scripts/calibration.toml")
    trials = pd.read_parquet(parser.parse_args().folder / "trials.parquet")
    for strategy in sorted(set(trials["strategy"])):
        fields = STRENGTHS[strategy]
        rows = trials[(trials["phase"] == "search") & (trials["strategy"] == strategy)]
        table = 100 * rows.pivot_table("val_acc", fields, "gnn")
        table["mean"] = table.mean(axis=1, skipna=False)
        table["failed"] = (rows["status"] != "done").groupby([rows[name] for name in fields]).sum()
        print(table.round(1), f"Best for {strategy}: {table['mean'].idxmax()}\n", sep="\n")


if __name__ == "__main__":
    main()
