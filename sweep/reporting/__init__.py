"""From stored results to tables, figures and prose. Imports neither Ray nor torch.

A new report replaces the files of the last one, and leaves all others alone. Names are printed as
plain text in every format. In a CSV file, one that a spreadsheet would take for a formula gets an
apostrophe in front, and in LaTeX a character that pdflatex cannot set is printed as `[U+XXXX]`.

Every CSV file ends with two columns that stand in for the caption. `leaking` is `none`,
`some cells` or `all cells`, and `synthetic` says whether the data are synthetic.

Files:
    index.html, report.md: The whole report, as one web page that works offline and as Markdown.
    report.tex: The same for pdflatex, with the packages amsmath, amssymb, booktabs, caption, float,
        geometry, graphicx and lmodern.
    summary.csv: A row for each cell and metric, with `mean`, `std`, `n`, `ci_low`, `ci_high`,
        `failed`, `missing`, `median`, `collapsed`, `recovered`, `collapse_note`, `search_error` and
        `sample_error`. Scores are fractions, and intervals are not cut off at the possible values
        as the printed ones are.
    comparisons.csv, effects.csv: All paired tests between methods, and between the values of each
        axis, as fractions.
    convergence.csv, stages.csv, next-stages.csv, leaks.csv: Each seed's results, for each criterion
        of convergence, for each stage, and for the leak audit.
    classes.csv, confusion.csv, sensitivity.csv: The accuracy of each class, each seed's confusion
        counts, and the points of the sensitivity figures.
    references.bib: The papers behind the sweep's strategies, GNNs and benchmark. The entry for the
        KAR paper lacks its authors and year, because we could not check them.
    tables/*: Each table as `.tex`, `.md` and `.csv`, in percent. A LaTeX label such as
        `tab:strict-1a2b3c:acc` has a hash of the data and the cells, so that one document can hold
        the tables of several sweeps.
    figures/*: Each figure as `.pdf` and `.png`. It can be read in grey, and is 3.4 inches wide,
        apart from `answer`, which has 7.
    .figure-inputs: A hash of what each figure shows, so that the next report draws only those that
        have changed.
    .report-files: The list of the files that the next report replaces.
"""
