"""Kinds of prediction: one package each, which `known.py` lists.

A task's subclass of `Task` is all that the rest of the product sees, and `base.py` documents each
member. Start with torch, and take what you can from a task that is there. One that gives each
sample a class derives from `Classification`, which brings its scoring and its prediction. A
plug-in's benchmark can name a task outside this package as its `sample_kind`.

Files:
    samples.py: A `SampleSet`: flat arrays, and how to index, join and measure them.
    dataset.py: The `Dataset` that the task's benchmarks build, and unless that has a file of its
        own, the `Scoring` that turns a stage's held-out samples into metrics.
    readout.py: The `model`: the way from the nodes' embeddings to a sample's outputs.
    batches.py: The `torch_engine`, which cuts batches and runs the model on them. Its `_loss` is
        the cross-entropy unless you override it.
    compiled.py: If you want it, the `compiled_engine`: the same batches for the kernels.
    prediction.py: If you want it, `predict`: the table of `cgl-sweep predict`.
"""
