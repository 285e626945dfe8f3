"""The whole report of a stored sweep stays what it was when it was recorded.

After a change that is meant, delete the recorded file and run this test, which writes it anew.
"""

import shutil
from pathlib import Path

import pytest

from sweep.reporting.options import Options
from sweep.reporting.publish import publish

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


@pytest.mark.parametrize(("name", "stored"), [("phishing", "1"), ("nodes", "2")])
def test_a_report_says_what_was_recorded(name, stored, tmp_path):
    folder = shutil.copytree(HERE.parent / "stored_formats" / stored, tmp_path / name)
    publish([folder], Options())
    report, recorded = folder / "report", HERE / f"report-{name}.txt"
    files = sorted(path.relative_to(report).as_posix() for path in report.rglob("*.*"))
    found = "\n".join([*files, (report / "report.md").read_text(encoding="utf-8")])
    if not recorded.exists():
        recorded.write_text(found, encoding="utf-8")
        pytest.fail(f"{recorded} was missing and has been written; read it, then commit it")
    assert found == recorded.read_text(encoding="utf-8")
