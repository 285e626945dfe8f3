"""Small trials whose predictions must stay those of the last release.

The cases are written in the release's names, so that its code can run them: see `record.py`. When a
field or a strategy gets another name, or a new field needs a value to give the old behaviour, add
that step to `upgraded` and leave the cases alone. Delete a case only if its result is meant to move
and no setting gives the old one.
"""

from typing import NamedTuple

Fields = dict[str, object]


def upgraded(fields: Fields) -> Fields:
    """The same trial in today's names: the upgrade steps of CHANGELOG.md."""
    fields = dict(fields)
    if fields["benchmark"] != "phishing":
        fields["auto_scale"] = False
    forms = {"gem": "gem_all_classes", "twp": "twp_formula", "joint": "cumulative"}
    forms |= {"ssm": "ssm_per_sample", "derpp": "derpp_stage_end"}
    fields["strategy"] = forms.get(fields["strategy"], fields["strategy"])
    for own in ("gem_memory", "continualgnn_memory"):
        if own in fields:
            del fields["memory_budget"]  # it was −1
            fields[f"{fields['strategy']}.memory_budget"] = fields.pop(own)
    return fields


class Case(NamedTuple):
    """A trial, and changes that each take away one term or memory and must alter its result."""

    fields: Fields
    without: tuple[Fields, ...]
    engines: tuple[str, ...]


# Without dropout, no result depends on how an engine draws its masks.
_TRAINING = {"gnn": "gcn", "layers": 2, "width": 8, "heads": 2, "dropout": 0, "lr": 0.02}
_TRAINING |= {"weight_decay": 0, "clip_norm": 0, "best_epoch": False, "patience": 0}
_SPLIT = {"val_share": 0.2, "test_share": 0.2, "split_seed": 0}
_STAGES = {"stages": 3, "partition": "positives", "component": "all", "degrees": "edges"}
_ON_NODES = {"epochs": 6, "headless": False, "sample_above": 0}

PAPER = {"benchmark": "phishing", "dataset": "network", **_TRAINING, **_SPLIT, **_STAGES}
PAPER |= {"epochs": 3, "batch_size": 16, "edges": "keep", "drop_old_to_old": True, "hops": 1}
PAPER |= {"max_neighbours": 20, "subsample": "none", "features": "log"}
STRICT = PAPER | {"protocol": "strict", "label_feature": False, "split": "account"}
STRICT |= {"heldout": "shared", "train_graph": "accumulated", "negatives": "normal"}
STRICT |= {"balance": "weight"}
PAPER |= {"protocol": "paper", "label_feature": True, "split": "stage", "heldout": "own"}
PAPER |= {"train_graph": "strategy", "negatives": "any", "balance": "cut"}

NODES = {"benchmark": "nodes", "dataset": "dense", **_TRAINING, **_SPLIT, **_STAGES, **_ON_NODES}
NODES |= {"standardise": False, "train_nodes": "touched", "region_hops": 2}
SPARSE = NODES | {"dataset": "sparse", "train_nodes": "region"}
# The release's `Reservoir` gave a further chance to a node that was offered again.
NEW_NODES = NODES | {"train_nodes": "new"}

CLASSES = {"benchmark": "classes", "dataset": "graph", **_TRAINING, **_SPLIT, **_ON_NODES}
CLASSES |= {"scenario": "class", "classes_per_stage": 2, "class_order": "label"}
# With balanced classes, the first gradient of a linear head's bias would be nothing but rounding.
CLASSES |= {"min_class_size": 2, "edges": "keep", "balance": "weight", "headless": True}
TASKS = CLASSES | {"scenario": "task"}

NAIVE = {"strategy": "naive"}
ALL = 1000  # a memory of this size holds every sample, so it does not matter how they are drawn
BY_BATCH, BY_NODE = {"importance": "batch"}, {"importance": "sample", "importance_nodes": 4}
EWC = {"strategy": "ewc", "ewc_lambda": 100}
MAS = {"strategy": "mas", "mas_lambda": 100}
TWP = {"strategy": "twp", "twp_lambda_loss": 10, "twp_lambda_topology": 300, "twp_beta": 0}
LWF = {"strategy": "lwf", "lwf_lambda": 5, "lwf_temperature": 2}
# Adam blows up a gradient that is nothing but rounding, as for some weights of GIN and the GATs, or
# in the first step of LwF. Weight decay gives those a true one.
TWP |= {"weight_decay": 0.001}
LWF |= {"weight_decay": 0.001}
KAR = {"strategy": "kar", "kar_balance": "weight"}
GEM = {"strategy": "gem", "gem_memory": 9, "gem_margin": 0.5, "memory_budget": -1}
REPLAY = {"strategy": "replay", "memory_budget": ALL, "replay_in_memory": False}
SSM = REPLAY | {"strategy": "ssm", "ssm_hops": 2, "ssm_neighbours": ALL, "ssm_sampler": "uniform"}
DERPP = {"strategy": "derpp", "memory_budget": ALL, "derpp_alpha": 1, "derpp_beta": 0.5}
CONTINUAL = {"strategy": "continualgnn", "memory_budget": -1, "continualgnn_detect": "bfs"}
CONTINUAL |= {"continualgnn_ratio": 0.8, "continualgnn_memory": 20, "continualgnn_lambda": 800}
CONTINUAL |= {"continualgnn_p": 1, "continualgnn_alpha": 0}
CCC = {"strategy": "ccc", "ccc_history": "region", "ccc_hops": 2, "ccc_condenser": "cgc"}
CCC |= {"ccc_edge_threshold": 0.8, "ccc_match_threshold": 0.5, "ccc_encoder": "evolve_h"}
CCC |= {"ccc_update": "continue", "ccc_ratio": 0.1, "ccc_max_nodes": 500, "ccc_width": 8}
CCC |= {"ccc_epochs": 2, "ccc_lr": 0.01, "cgc_tau": 10, "cgc_augment": 0.55}

BOTH, TORCH = ("torch", "compiled"), ("torch",)


def case(fields: Fields, *without: Fields, engines: tuple[str, ...] = BOTH) -> Case:
    return Case(fields, without, engines)


def zero(*names: str) -> list[Fields]:
    return [{name: 0} for name in names]


_TWP_TERMS = zero("twp_lambda_loss", "twp_lambda_topology")
_REGULARISED = {"weight_decay": 0.01, "clip_norm": 0.02}
_BEST = {"best_epoch": True, "epochs": 12, "lr": 0.2}

CASES = {
    # Subgraphs
    "phishing naive": case(STRICT | NAIVE | _REGULARISED | {"epochs": 8}, *zero(*_REGULARISED)),
    "phishing kar": case(PAPER | {"strategy": "kar"}, NAIVE, engines=(*BOTH, "graphed")),
    "phishing retraining": case(
        STRICT | {"strategy": "retraining", "edges": "drop", "hops": 2},
        {"strategy": "joint"},
        {"edges": "keep"},
    ),
    "phishing ewc": case(STRICT | EWC | {"importance": "sample"}, *zero("ewc_lambda")),
    "phishing mas": case(STRICT | MAS | BY_BATCH, *zero("mas_lambda")),
    "phishing lwf": case(PAPER | LWF | {"epochs": 4}, *zero("lwf_lambda")),
    "phishing gem": case(STRICT | GEM, NAIVE, engines=(*BOTH, "graphed")),
    "phishing replay": case(STRICT | REPLAY, *zero("memory_budget")),
    "phishing derpp": case(STRICT | DERPP, *zero("derpp_alpha", "derpp_beta")),
    **{
        f"phishing twp {gnn}": case(
            STRICT | TWP | BY_BATCH | {"gnn": gnn, "twp_lambda_loss": 300}, *_TWP_TERMS
        )
        for gnn in ("gcn", "gat", "gatv2", "gin", "sage")
    },
    "phishing plug-ins": case(
        STRICT | {"strategy": "mixed", "gnn": "pooled"}, NAIVE, engines=TORCH
    ),
    # A stream of nodes
    "nodes best epoch": case(NODES | NAIVE | _BEST, {"best_epoch": False}),
    "nodes of transactions": case(NODES | NAIVE | {"dataset": "network"}, {"train_nodes": "new"}),
    "nodes kar": case(NODES | KAR | {"kar_balance": "cut", "standardise": True}, NAIVE),
    "nodes ewc": case(SPARSE | EWC | BY_NODE, *zero("ewc_lambda")),
    "nodes mas": case(NODES | MAS | BY_NODE, *zero("mas_lambda")),
    "nodes lwf": case(SPARSE | LWF, *zero("lwf_lambda")),
    **{
        f"nodes twp {gnn}": case(NODES | TWP | BY_NODE | {"gnn": gnn}, *_TWP_TERMS)
        for gnn in ("gcn", "gat", "gatv2", "gin", "sage")
    },
    "nodes twp beta": case(
        NODES | TWP | BY_NODE | {"twp_beta": 0.1}, *zero("twp_beta"), engines=TORCH
    ),
    "nodes replay": case(NEW_NODES | REPLAY, *zero("memory_budget")),
    "nodes continualgnn": case(
        NEW_NODES | CONTINUAL, *zero("continualgnn_lambda", "continualgnn_ratio")
    ),
    "nodes ccc": case(NODES | CCC | {"epochs": 15}, {"ccc_history": "none"}),
    "nodes plug-in": case(NODES | {"strategy": "penalised"}, KAR, engines=TORCH),
    # Classes that arrive in turn
    "classes naive": case(CLASSES | NAIVE | _REGULARISED, *zero(*_REGULARISED)),
    "classes three layers": case(CLASSES | NAIVE | {"layers": 3, "gnn": "gat"}, {"layers": 2}),
    "classes joint": case(CLASSES | {"strategy": "joint"}, NAIVE, {"balance": "none"}),
    "classes lwf": case(CLASSES | LWF, *zero("lwf_lambda")),
    "classes gem": case(CLASSES | GEM, NAIVE),
    "classes replay": case(CLASSES | REPLAY, *zero("memory_budget")),
    "classes replay of few": case(CLASSES | REPLAY | {"memory_budget": 3}, {"memory_budget": ALL}),
    "classes ssm": case(CLASSES | SSM, *zero("memory_budget", "ssm_neighbours")),
    "classes derpp": case(CLASSES | DERPP, *zero("derpp_alpha", "derpp_beta")),
    "classes nearest_mean": case(CLASSES | {"strategy": "nearest_mean"}, NAIVE, engines=("auto",)),
    "tasks ewc": case(
        TASKS | EWC | BY_NODE | {"edges": "drop"}, *zero("ewc_lambda"), {"edges": "keep"}
    ),
}
