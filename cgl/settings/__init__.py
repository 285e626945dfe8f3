"""Every setting of a trial, one typed field each, composed from the parts that declare them."""

from typing import TYPE_CHECKING

from cgl.settings.common import GNNS, CommonSettings
from cgl.settings.compose import settings_type

if TYPE_CHECKING:
    Settings = CommonSettings
else:
    #: The settings of a grid that has no plug-in.
    Settings = settings_type([])

__all__ = ["GNNS", "Settings", "settings_type"]
