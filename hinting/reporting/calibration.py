"""A verifier's reliability diagram."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib import rc_context

from hinting.reporting.plotting import STYLE, create_subplots, save_figure


@rc_context(STYLE)
def plot_calibration(bins_by_title: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Plot the results of `bin_predictions`. A point's area is its share of the statements."""
    figure, subplots = create_subplots(len(bins_by_title), sharey=True)
    for axes, (title, bins) in zip(subplots, bins_by_title.items(), strict=True):
        axes.plot([0, 1], [0, 1], "--", color="gray", linewidth=1)
        axes.plot(bins["plausibility"], bins["label"], linewidth=1)
        axes.scatter(bins["plausibility"], bins["label"], 400 * bins["count"] / bins["count"].sum())
        axes.set(title=title, xlabel="plausibility")
    subplots[0].set_ylabel("share labelled true")
    save_figure(figure, path)
