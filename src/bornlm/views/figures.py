"""What the plots share: a blank figure, colours, and labels that show a user's symbols as they are."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bornlm import storage
from bornlm.errors import BornlmError, BornlmWarning, visible
from bornlm.extras import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#8c8c8c"  # told apart with any colour vision
FONT = "DejaVu Sans"  # comes with matplotlib, and has all of the IPA
FORMATS = ("png", "svg", "pdf")


class Labels(NamedTuple):
    texts: list[str]
    style: dict[str, Any]  # keywords for any of matplotlib's text functions


def new_figure(width: float, height: float) -> "Figure":
    """Without pyplot, so that it needs no display and leaves no global state. Sizes are in inches."""
    return require("matplotlib.figure", "plot").Figure((width, height), layout="constrained")


def labels(symbols: Sequence[str]) -> Labels:
    """Never read as mathematics or TeX. A character that no installed font has is written as its code point."""
    fonts = require("matplotlib.font_manager", "plot")
    texts = list(map(visible, symbols))
    missing, families = set("".join(texts)), list[str]()
    regular = {font.name for font in fonts.fontManager.ttflist if font.weight == 400 and font.style == "normal"}
    # The Last Resort font has a placeholder for every character.
    others = {name for name in regular if "lastresort" not in name.lower().replace(" ", "")}
    for family in [FONT, *sorted(others - {FONT})]:
        if not missing:
            break
        try:
            font = fonts.get_font(fonts.findfont(fonts.FontProperties(family=[family]), fallback_to_default=False))
        except (OSError, RuntimeError, ValueError):  # removed since it was listed, or not scalable
            continue
        if found := {char for char in missing if font.get_char_index(ord(char))}:
            missing, families = missing - found, [*families, family]
    if missing:
        examples = " ".join(sorted(missing)[:5])
        warnings.warn(f"no installed font has {examples}, so code points stand in", BornlmWarning, stacklevel=3)
        texts = [text.translate({ord(char): f"<U+{ord(char):04X}>" for char in missing}) for text in texts]
    return Labels(texts, {"fontfamily": families or [FONT], "parse_math": False, "usetex": False})


def format_of(path: storage.PathLike) -> str:
    if (extension := Path(path).suffix[1:].lower()) not in FORMATS:
        raise BornlmError(f"cannot tell a picture's format from {path}; end the name in .{', .'.join(FORMATS)}")
    return extension


def render(figure: "Figure", format: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=format, dpi=150)
    return buffer.getvalue()
