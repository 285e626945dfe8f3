"""The metrics and words of a report under DyGLib's protocol."""

from cgl.benchmarks.links.dyglib.metrics import KINDS
from cgl.benchmarks.words import Facts, ReportWords, name_of, size_of
from cgl.common.phrases import listed
from cgl.evaluation.definitions import Definition

_METRICS = {"AP": "average precision", "ROC-AUC": "area under the ROC curve"}


class DyGLibWords(ReportWords):
    """A metric is its mean over the batches."""

    sample = "event"
    tests_future = True
    separate_protocol = "dyglib"
    main: tuple[str, ...] = ("AP", "historical-AP", "inductive-AP")
    quality = "AP"
    across = "dataset"
    references: tuple[str, ...] = ("edgebank", "recency", "decayed_popularity")
    rivalled_by_references = True
    scale_fields: tuple[str, ...] = ("events_per_batch",)

    @property
    def metrics(self) -> dict[str, Definition]:
        return {
            prefix + name: Definition(
                f"{name} against {kind} negatives",
                1,
                f"the mean over the test batches of the {meaning} of a batch's events beside one "
                f"{kind} negative each",
            )
            for name, meaning in _METRICS.items()
            for kind, (prefix, _) in KINDS.items()
        }

    def matrix(self, facts: Facts) -> str:
        return (
            f"Of the {facts.stage_counts()} stages, the first is the training part, and each other "
            "is a batch of validation or of test."
        )

    def protocol(self, facts: Facts) -> str:
        online = True in facts.used("online")
        return (
            f"DyGLib's, in batches of {self.say(facts, 'events_per_batch')}. EdgeBank knows the "
            "events up to the batch before, without the held-out nodes' training events, and every "
            "other row sees all strictly earlier events"
            + ". An online row also learns from each batch once it is scored"
            * online
        )

    def methods(self, facts: Facts) -> str:
        streams = listed(
            f"{name_of(data, 'stream')} ({size_of(data)}; fingerprint {data.fingerprint[:12]})"
            for data in facts.datasets.values()
        )
        online = (
            "An online row went on learning from each batch after it had been scored, for "
            f"{self.say(facts, 'online_epochs')} epoch(s) at {self.say(facts, 'online_lr_factor')} "
            "times its learning rate. No other row trained after the training part."
            if True in facts.used("online")
            else "Nothing trained after the training part."
        )
        return (
            f"We predicted the links of {streams} under the transductive protocol of DyGLib (Yu et "
            "al., 2023). The events were cut at the 0.70 and 0.85 quantiles of their times. A "
            "tenth of the nodes were held out, and their events before the first cut were neither "
            "trained on nor seen in training. Each training event had uniform negatives "
            f"({self.say(facts, 'negatives_per_target')} for each). Validation and test ran in "
            f"order, in batches of {self.say(facts, 'events_per_batch')}, with one random, one "
            "historical and one inductive negative for each event (Poursafaei et al., 2022), which "
            "were the same for all rows and seeds. A pair was scored from all strictly earlier "
            "events. EdgeBank knew only those up to the batch before, without the held-out nodes' "
            f"training events. {online} Any search saw only the validation batches."
        )
