"""The figures' typeface, cut down to the usual characters.

Matplotlib cuts a font down anew for every PDF. From the whole of DejaVu Sans, that takes longer
than drawing the figure.
"""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from fontTools import subset
from matplotlib import font_manager

_WHOLE, _USUAL = "DejaVu Sans", "DejaVu Sans, usual characters"
_CHARACTERS = "".join(map(chr, range(0x20, 0x7F))) + "±×·–—‘’“”†‡…−↑↓≤≥Δαβελτ"


@cache
def families() -> list[str]:
    """For `font.family`. Any other character is taken from the whole font."""
    folder = Path(tempfile.mkdtemp(prefix="sweep-fonts-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    options = subset.Options(legacy_kern=True, glyph_names=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    for weight in ("normal", "bold"):
        whole = font_manager.findfont(font_manager.FontProperties(family=[_WHOLE], weight=weight))
        with subset.load_font(str(whole), options) as font:
            cutter = subset.Subsetter(options)
            cutter.populate(text=_CHARACTERS)
            cutter.subset(font)
            font.save(path := folder / f"{weight}.ttf")
        entry = font_manager.FontEntry(str(path), name=_USUAL, weight=weight, size="scalable")
        font_manager.fontManager.ttflist.append(entry)
    return [_USUAL, _WHOLE]
