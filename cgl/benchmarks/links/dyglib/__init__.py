"""The protocol of DyGLib (Yu et al., 2023).

Self-loops stay, and the rows of one time keep the file's order. If the ids are not distinct whole
numbers, the nodes count from 1 as they arrive. A tenth of the nodes are held out, from those that
are active after the first cut. Training neither learns from their events before that cut nor sees
them in any history. Each training event has `negatives_per_target` negatives, with its source, its
time and a uniform draw from that part's targets. They are drawn once, where DyGLib draws one in
each epoch.

All rows and seeds share the negatives that are scored. A random one is the event's source with any
target of the file, and can be a true edge. A historical one is an earlier pair that does not occur
in the batch's span of time. An inductive one is such a pair that first occurred in the test part,
or for validation after training. Random pairs fill a shortfall of those two kinds. The held-out
nodes and the random negatives are DyGLib's very draws, if the file has its ids. It takes the other
negatives in the order of a Python set, so ours are other draws by the same rule.

With `online`, an event is not trained on while another of its time is still to be scored. Its
negatives come from all targets of the file, as the scored ones do.

`edgebank` knows the events up to the batch before, without the held-out nodes' training events. For
random, historical and inductive negatives, the published figures have the `edgebank_memory`
`unlimited`, `window` and `repeat_window` on UCI, and `window`, `repeat_window` and `frequent` on
Enron.
"""
