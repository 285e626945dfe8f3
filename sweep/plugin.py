"""What a plug-in imports. See docs/plugins.md."""

from pydantic import Field

from cgl.lesson import Lesson, Pull, SoftTargets
from cgl.plugins.bases import Fields, Model, Reader, Strategy
from cgl.plugins.samples import Samples

__all__ = [
    "Field",
    "Fields",
    "Lesson",
    "Model",
    "Pull",
    "Reader",
    "Samples",
    "SoftTargets",
    "Strategy",
]
