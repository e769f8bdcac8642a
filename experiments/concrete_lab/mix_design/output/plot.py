"""The Pareto front figure: the first two objectives, or a single objective against water/binder."""

from typing import Any

from concrete_lab.plotting.figure_spec import FigureData, PlotKind
from concrete_lab.plotting.render import render_figure


def render_front_figures(record: dict[str, Any]) -> dict[str, bytes]:
    key_by_axis = dict(zip("xy", [*record["weights"], "water_binder"], strict=False))
    series = {"front": record["front"], "mix 1": record["front"][:1], "trial batches": record["trials"]}
    series |= {reference["label"]: [reference] for reference in record["references"]}
    blocks = [
        {"series": name} | {axis: [mix[key] for mix in mixes] for axis, key in key_by_axis.items()}
        for name, mixes in series.items()
    ]
    units = record["units"]
    plot_kwargs = {
        f"{axis}_label": f"{key} ({units[key]})" if key in units else "water/binder"
        for axis, key in key_by_axis.items()
    }
    figure = render_figure(PlotKind.PARETO_FRONT, FigureData.from_blocks(*blocks), plot_kwargs)
    return {"front.png": figure.png, "front.pdf": figure.pdf}
