"""The settings of a trial: typed parts, which users fill in by flat names."""

from cgl.settings.schema import Schema, parse_settings, schema_of
from cgl.settings.trial import Settings

__all__ = [
    "Schema",
    "Settings",
    "parse_settings",
    "schema_of",
]
