"""Figures at the width of a journal column, legible in grey.

A group of more than eight rows is drawn in parts, which share their axes where they have lines or
points. The names of the later parts end in `--part-2` and so on.

Figures:
    answer: The first main metric of all cells, with its intervals, across both columns.
    stages-*: ACC and BWT after each stage.
    next-*: The score on the next stage, over time and along an axis.
    own-*: The rows of one of the user's own tables, stage by stage.
    matrix-*: The matrix R as a heat map.
    changes-*: The change of ACC against that of BWT from stage to stage, with a band for each ε.
    search-*: The validation score against the searched fields.
    cost-*: ACC, or on streams PM, against the training time.
    memory-*: ACC against the bytes that a method holds, if `memory_budget` is set.
    losses-*: The training loss through all stages.
    sensitivity-*: A metric against a numeric axis or a searched field.
    confusion-*: The confusion matrices, if there are more than two classes.
"""
