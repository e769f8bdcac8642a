"""The shared figure style: 8-point text and a colorblind-safe palette."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.font_manager import fontManager

# Okabe and Ito's palette, without its yellow, which is faint on white.
COLORS = BLUE, RED, GREEN, ORANGE, PURPLE, SKY, BLACK = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#222222"),
)
GRAY = "#777777"
MARKERS = "os^Dv<>PXph*"
LINE_STYLES = ("-", "--", ":", "-.")
# Fonts for glyphs that DejaVu Sans lacks; only the installed ones are used.
FALLBACK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "PingFang SC",
    "Arial Unicode MS",
)
_RC_PARAMS: dict[str, Any] = {
    "text.parse_math": False,  # a $ in a column name is not mathtext
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlepad": 4,
    "figure.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.title_fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titley": 1.0,  # skips automatic title placement, which measures every tick label
    "grid.color": "#E4E4E4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "hatch.linewidth": 0.4,
    "figure.dpi": 300,  # text is measured at the output resolution
    "pdf.fonttype": 42,  # TrueType; publishers reject Type 3 fonts
}


@contextmanager
def use_figure_style() -> Iterator[None]:
    """Apply the figure style over Matplotlib's defaults, and restore the caller's rcParams on exit."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.style.use(_RC_PARAMS | {"font.family": _get_font_families()})
        yield


@cache
def _get_font_families() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed)]


def get_series_style(series_index: int) -> dict[str, Any]:
    """Return a color and a marker, so that series stay distinguishable in grayscale."""
    return {"color": COLORS[series_index % len(COLORS)], "marker": MARKERS[series_index % len(MARKERS)]}


def plot_points(axes: Axes, x: Any, y: Any, color: str = BLUE) -> Any:
    """Plot a scatter. Many points are more transparent, and are rasterized to keep the PDF small."""
    size, alpha = (3, 0.7) if len(x) < 400 else (2.2, 0.4)
    marker_style: dict[str, Any] = {
        "markersize": size,
        "markeredgewidth": 0,
        "alpha": alpha,
        "rasterized": len(x) > 3000,
    }
    return axes.plot(x, y, "o", color=color, **marker_style)[0]
