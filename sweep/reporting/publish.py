"""Make the report of some results folders, as both commands do."""

import sys
from collections.abc import Sequence
from pathlib import Path

from sweep.config.table_checks import check_figures
from sweep.reporting.build import build, files
from sweep.reporting.figures.reuse import reusing
from sweep.reporting.folder import write_folder
from sweep.reporting.formats.text import terminal
from sweep.reporting.options import Options
from sweep.reporting.view import View
from sweep.storage.reader import read_folders


def publish(folders: Sequence[Path], options: Options, out: Path | None = None) -> None:
    """Write the report, and print its main table."""
    stored = read_folders(folders, options.named)
    out = out or folders[0] / ("report" if len(stored.manifests) == 1 else "report-pooled")
    view = View.of(stored, options)
    figures = view.figures.model_copy(update={"sensitivity": list(options.sensitivity)})
    for each in (view.figures, figures):
        check_figures(each, stored.manifest.grid, [cell.labels for cell in stored.cells])
    with reusing(out):
        document = build(view)
    write_folder(out, files(document))
    print(terminal(document, options.verbose))
    print(f"\nThe whole report: {out / 'index.html'}", file=sys.stderr)
