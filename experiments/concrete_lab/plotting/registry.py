"""The plot function of each `PlotKind`. Importing this module imports Matplotlib."""

from collections.abc import Callable

from matplotlib.figure import Figure

from concrete_lab.plotting import (
    bar_plots,
    data_plots,
    error_plots,
    inspection_plots,
    line_plots,
    pareto_plot,
)
from concrete_lab.plotting.figure_spec import PlotKind

PLOT_FUNCTIONS: dict[PlotKind, Callable[..., Figure]] = {
    PlotKind.RANKED_BARS: bar_plots.plot_ranked_bars,
    PlotKind.GROUPED_BARS: bar_plots.plot_grouped_bars,
    PlotKind.SPLIT_SCORES: bar_plots.plot_split_scores,
    PlotKind.PROTOCOL_SCORES: bar_plots.plot_protocol_scores,
    PlotKind.CORRELATION_MATRIX: bar_plots.plot_correlation_matrix,
    PlotKind.LINES: line_plots.plot_lines,
    PlotKind.FOLD_SCORES: line_plots.plot_fold_scores,
    PlotKind.TUNING_HISTORY: line_plots.plot_tuning_history,
    PlotKind.TAYLOR_DIAGRAM: line_plots.plot_taylor_diagram,
    PlotKind.ASSOCIATIONS: data_plots.plot_associations,
    PlotKind.INPUT_CORRELATIONS: bar_plots.plot_correlation_matrix,
    PlotKind.HISTOGRAMS: data_plots.plot_histograms,
    PlotKind.VIOLINS: data_plots.plot_violins,
    PlotKind.BOXES: data_plots.plot_boxes,
    PlotKind.SCATTER: data_plots.plot_scatter,
    PlotKind.DENSITY: data_plots.plot_density,
    PlotKind.PARETO_FRONT: pareto_plot.plot_pareto_front,
    PlotKind.PARITY: error_plots.plot_parity,
    PlotKind.RESIDUALS: error_plots.plot_residuals,
    PlotKind.RESIDUAL_DISTRIBUTION: error_plots.plot_residual_distribution,
    PlotKind.SPECIMENS: error_plots.plot_specimens,
    PlotKind.SHAP_SUMMARY: inspection_plots.plot_shap_summary,
    PlotKind.PARTIAL_DEPENDENCE: inspection_plots.plot_partial_dependence,
    PlotKind.SWEEP_CURVES: inspection_plots.plot_sweep_curves,
    PlotKind.SWEEP_MAP: inspection_plots.plot_sweep_map,
}
