"""Write `released.json` with the code of the last release, from a checkout of it:

    PYTHONPATH=RELEASE python tests/safety_net/record.py [CASE…]

It refuses a case that leaves a field to its default, that would pass without one of its terms, or
that rounding could lead elsewhere, as when a unit is on the very edge of its ReLU.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from cases import CASES
from running import HERE, RECORDED, TOLERANCE, chances, plugins_of, write_data

import sweep
from cgl.settings import settings_type  # as in the release
from sweep.config.grid_files import declarations

LEAST_EFFECT = 10 * TOLERANCE
NUDGE = 1e-5


def settings_of(fields):
    return settings_type(declarations(plugins_of(fields), Path())).parse(fields)


def left_to_defaults(fields):
    settings = settings_of(fields)
    active = settings.model_dump(exclude=settings.idle_fields())
    return sorted(active.keys() - fields.keys() - {"engine", "deterministic", "reader"})


def changed(fields, change):
    """Another strategy does not take the fields of this one."""
    if "strategy" in change:
        own = settings_of(fields).method.fields
        fields = {name: value for name, value in fields.items() if name not in own}
    return fields | change


def faults_of(case, found, data):
    if missing := left_to_defaults(case.fields):
        yield f"give {', '.join(missing)}"
    for factor in (1 - NUDGE, 1 + NUDGE):
        nudged = case.fields | {"lr": case.fields["lr"] * factor}
        if np.abs(chances(nudged, case.engines[0], data) - found).max() > TOLERANCE / 5:
            yield f"a change of lr by the factor {factor} leads elsewhere"
    for change in case.without:
        effect = np.abs(chances(changed(case.fields, change), "torch", data) - found).max()
        if effect < LEAST_EFFECT:
            yield f"{change} moves no probability by more than {effect:.3f}"


def record(names, data):
    """A case that is refused is left out of the file, so that its test fails."""
    recorded = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    for name in names:
        found = chances(CASES[name].fields, CASES[name].engines[0], data)
        recorded[name] = found.round(5).tolist()
        for fault in faults_of(CASES[name], found, data):
            print(f"{name}: {fault}", flush=True)
            recorded.pop(name, None)
    lines = (f"{json.dumps(n)}: {json.dumps(recorded[n])}" for n in CASES if n in recorded)
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return recorded.keys() >= set(names)


if __name__ == "__main__":
    if Path(sweep.__file__).is_relative_to(HERE.parents[1]):
        sys.exit("This is today's code. Put a checkout of the last release on PYTHONPATH.")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not record(sys.argv[1:] or list(CASES), write_data(Path(folder))))
