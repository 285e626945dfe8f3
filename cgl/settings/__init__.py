"""The settings of a trial: four typed parts, which users fill in by flat names."""

from cgl.settings.parts import ModelSettings, TrainingSettings
from cgl.settings.schema import Schema, parse_settings, schema_of
from cgl.settings.trial import Settings

__all__ = [
    "ModelSettings",
    "Schema",
    "Settings",
    "TrainingSettings",
    "parse_settings",
    "schema_of",
]
