"""One module for each section of a report.

Tables:
    answer: The table of the first screen. It has the first main metric and the cost of each
        method, or of the best in each comparison where there are several.
    overview: The main metrics, the training time, and the megabytes that each method holds.
    own-*: The tables that the user laid out.
    acc, bwt, fm, *-intervals: The main results, with standard deviations and with 95% intervals.
    pm-fm, final: On streams, PM beside FM and, with two classes, F1; and the final accuracy.
    pm, maxf, f1, roc-auc, ap: Further metrics. A benchmark's own are named in the same way.
    further-metrics, further-bwt: The further metrics side by side, and their backward transfers.
    next-by-stage, tested-counts: Where each stage is tested before it is trained on, its score and
        its numbers of samples.
    leaks: The leak audit, which counts the held-out samples that were trained on or guided the
        search, and says whether the label is a feature.
    transfer: Forward transfer and intransigence.
    classes, base-rate: The accuracy of each class. For phishing, also the confusion matrix and the
        precision where phishing is rare.
    pairs-*, effects-*, variants: Paired comparisons of methods, of an axis's values and of
        variants.
    ranks, improvement: The methods compared over all settings together.
    cost: The seconds and optimiser steps of training and the most samples of any stage, each also
        relative to retraining; the nodes and megabytes held; and the number of parameters.
    kar-table4-*, kar-table5-*: The KAR paper's figures beside those of matching trials.
    ccc-table1, ccc-differences: The CCC paper's Table I, and CCC minus each other strategy. They
        appear for the grid `ccc-paper`, and for a stream whose folder is named `arxiv`,
        `paper100m`, `dblp` or `elliptic`.
    cat-table2: The CaT paper's Table II, for class-incremental cells without edges between stages.
    twp-amazon, cglb-graphs-*: Those papers' figures beside ours, with a verdict for each cell.
    dyglib-*: Under the protocol `dyglib`, the published figures on UCI and Enron beside ours.
    chosen, importance: The settings that the search chose, and the fields that mattered most by a
        functional ANOVA.
    widened: After `--widen`, the narrow search's result beside the wide one's.
    convergence-*, spans-*, acc-changes: When each cell converged, in which spans of stages it
        stayed so, and why ACC changed.
"""
