"""Line wrapping by rendered width, for the labels of graph images."""

from functools import lru_cache
from pathlib import Path

import matplotlib
import regex
from matplotlib.ft2font import FT2Font, LoadFlags

FONT_FAMILY = "DejaVu Sans"
"""matplotlib ships it. It is wider than the sans-serif fonts that an SVG viewer may substitute."""
FONT_PATH = str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
_FONT = FT2Font(FONT_PATH)
_FALLBACK_WIDTH_EM = 1.3
"""For a grapheme that the font lacks. CJK characters are 1 em wide, and emoji about 1.25 em."""


def wrap_text(text: str, max_width_em: float) -> list[str]:
    """Return all of `text` as lines. Only a word that is wider than a line is broken."""
    lines, line_width = [""], 0.0
    for word in regex.findall(r"[^\s\p{Cc}]+", text):  # Control characters are invalid in XML.
        graphemes = regex.findall(r"\X", word)
        fits_line = sum(map(_measure_grapheme, graphemes)) <= max_width_em
        for index, segment in enumerate([graphemes] if fits_line else [[g] for g in graphemes]):
            separator = " " if lines[-1] and index == 0 else ""
            width = sum(map(_measure_grapheme, segment))
            line_width += width + len(separator) * _measure_grapheme(" ")
            if line_width <= max_width_em or not lines[-1]:
                lines[-1] += separator + "".join(segment)
            else:
                lines.append("".join(segment))
                line_width = width
    return lines


@lru_cache(maxsize=4096)
def _measure_grapheme(grapheme: str) -> float:
    """Return the advance width of `grapheme` in em."""
    if len(grapheme) > 1 or not _FONT.get_char_index(ord(grapheme)):
        return _FALLBACK_WIDTH_EM
    return _FONT.load_char(ord(grapheme), LoadFlags.NO_SCALE).horiAdvance / _FONT.units_per_EM
