"""The pooled metrics are scikit-learn's, and the references are ones that BibTeX accepts."""

import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from cgl.evaluation.scoring import pooled_metrics
from sweep.reporting.sections.references import papers


@given(st.integers(0, 2**32), st.integers(2, 5), st.sampled_from([2, 5, 10**6]))
def test_f1_and_the_two_areas_are_those_of_scikit_learn(seed, classes, levels):
    """Few levels make ties, and the last class may be predicted without being tested."""
    rng = np.random.default_rng(seed)
    label = np.append([0, 1], rng.integers(max(classes - 1, 2), size=30))
    predicted, chances = rng.integers(-1, classes, 32), rng.integers(levels, size=(32, classes))
    tested = [1] if classes == 2 else np.unique(label)
    expected = {"F1": metrics.f1_score(label, predicted, labels=tested, average="macro")}
    for name, score in (
        ("ROC-AUC", metrics.roc_auc_score),
        ("AP", metrics.average_precision_score),
    ):
        expected[name] = np.mean([score(label == c, chances[:, c]) for c in tested])
    expected["Final"] = np.mean(label == predicted)
    assert pooled_metrics(label, predicted, chances / levels) == pytest.approx(expected)


@pytest.mark.skipif(not shutil.which("bibtex"), reason="needs BibTeX")
def test_bibtex_reads_every_reference(tmp_path):
    entries = (each.bibtex(key) for key, each in papers().items())
    (tmp_path / "all.bib").write_text("".join(entries), encoding="ascii")
    (tmp_path / "all.aux").write_text("\\citation{*}\n\\bibstyle{unsrt}\n\\bibdata{all}\n")
    printed = subprocess.check_output(["bibtex", "all"], cwd=tmp_path, text=True)
    listed = (tmp_path / "all.bbl").read_text()
    assert "Warning" not in printed and listed.count("\\bibitem") == len(papers())
    assert "CaT: Balanced" in listed and r"Veli\v{c}kovi\'c" in listed
