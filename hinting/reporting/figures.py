"""Figures for the report and for parameter sweeps."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from statistics import fmean

import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes

from hinting.core.paths import list_runs
from hinting.evaluation.predictions import SystemKind
from hinting.evaluation.statistics.significance import estimate_mean
from hinting.hints.selectors import VARIANTS
from hinting.reporting.cells import MIN_INTERVAL_SEEDS, UNDEFINED
from hinting.reporting.plotting import STYLE, create_subplots, save_figure
from hinting.reporting.results import ReportData

_PALETTE = ("#555555", "#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS: dict[SystemKind, str] = {"outside": "D", "baseline": "x"}


@rc_context(STYLE)
def plot_scores(results: ReportData, metrics: Mapping[str, str], path: Path) -> None:
    """Plot each seed's score as a dot, their mean as a bar, and the systems without seeds.

    Args:
        results: The scores of all experiments.
        metrics: Axis labels by metric name. Each experiment and metric gets one subplot.
        path: The PNG file to write.
    """
    subplot_keys = [
        (experiment, metric)
        for metric in metrics
        for experiment in results.experiments
        if results.get_values(experiment, results.variants[0], metric)
    ]
    markers = {
        name: marker
        for kind, marker in _MARKERS.items()
        for experiment in results.experiments
        for name in results.list_systems(experiment, kind)
    }
    systems = [*results.variants, *markers]
    figure, subplots = create_subplots(len(subplot_keys), sharey=True)
    for axes, (experiment, metric) in zip(subplots, subplot_keys, strict=True):
        for row, system in enumerate(systems):
            values = results.get_values(experiment, system, metric)
            if system in results.variants:
                color = _get_color(system)
                axes.plot(values, [row] * len(values), "o", color=color, alpha=0.6)
                axes.plot(fmean(values), row, "|", color=color, markersize=18)
            else:
                axes.plot(values, [row] * len(values), markers[system], color="black")
        axes.set(title=experiment, xlabel=metrics[metric], ylim=(len(systems) - 0.5, -0.5))
        axes.set_yticks(range(len(systems)), systems)
    save_figure(figure, path)


@rc_context(STYLE)
def plot_losses(results: ReportData, path: Path) -> None:
    """Plot each variant's training and validation loss, averaged over seeds, to the PNG `path`."""
    figure, subplots = create_subplots(len(results.experiments), sharey=False)
    for axes, experiment in zip(subplots, results.experiments, strict=True):
        for variant in results.variants:
            runs = list_runs(experiment, [variant], results.seeds)
            curves = pd.concat(pd.read_csv(run.loss_curve_path) for run in runs)
            means, color = curves.groupby(["split", "step"])["loss"].mean(), _get_color(variant)
            axes.plot(means["train"], color=color, linewidth=0.8, alpha=0.6)
            axes.plot(means["validation"], "o--", color=color, markersize=4, label=variant)
        axes.set(title=experiment, xlabel="step")
    subplots[0].set_ylabel("loss per token")
    subplots[-1].legend(frameon=False)
    save_figure(figure, path)


@rc_context(STYLE)
def plot_sweep(runs: pd.DataFrame, key: str, metrics: Sequence[str], path: Path) -> None:
    """Plot metrics against a swept parameter, with a dot per seed and a line through the means.

    Error bars are 95% intervals over seeds or, with two seeds, join their values. The band is the
    95% bootstrap interval over stories.

    Args:
        runs: One row per run and metric, with the columns `experiment`, `config`, `metric`,
            `value`, `stories_low`, `stories_high` and `setting` (the swept parameter's value).
        key: The name of the swept parameter, which labels the x axis.
        metrics: The names of the metrics to plot.
        path: The PNG file to write.
    """
    runs = runs[runs["metric"].isin(metrics)]
    groups = runs.groupby(["experiment", "metric"], sort=False)
    row_count = runs["experiment"].nunique()
    figure, subplots = create_subplots(len(groups), sharey=False, row_count=row_count)
    for axes, ((experiment, metric), scores) in zip(subplots, groups, strict=False):
        numeric_settings = pd.to_numeric(scores["setting"], errors="coerce")
        is_numeric = bool(numeric_settings.notna().all())
        scores = scores.assign(x=numeric_settings if is_numeric else scores["setting"])
        for variant, points in scores.groupby("config", sort=False):
            _plot_sweep_line(axes, points, variant, is_numeric)
        axes.set(title=experiment, xlabel=key, ylabel=metric)
        if scores["value"].isna().all():
            axes.set(xticks=[], yticks=[])
            axes.text(0.5, 0.5, UNDEFINED, ha="center", transform=axes.transAxes)
    for unused_axes in subplots[len(groups) :]:
        unused_axes.remove()
    subplots[0].legend(frameon=False)
    notes = []
    if (seed_count := runs["seed"].nunique()) > 1:
        has_intervals = seed_count >= MIN_INTERVAL_SEEDS
        notes.append(f"Bars: {'95% over seeds' if has_intervals else 'range of seeds'}.")
    if runs["stories_low"].notna().any():
        notes.append("Bands: 95% over stories.")
    figure.supxlabel(" ".join(notes), fontsize="small")
    save_figure(figure, path)


def _plot_sweep_line(axes: Axes, points: pd.DataFrame, variant: str, is_numeric: bool) -> None:
    color, settings = _get_color(variant), points.groupby("x", sort=is_numeric)
    means = settings[["value", "stories_low", "stories_high"]].mean()
    axes.plot(points["x"], points["value"], "o", color=color, alpha=0.4)
    axes.plot(means.index, means["value"], color=color, label=variant)
    band = means["stories_low"], means["stories_high"]
    axes.fill_between(means.index, *band, color=color, alpha=0.15, linewidth=0)
    for setting, values in settings["value"]:
        estimate, has_interval = estimate_mean(values), len(values) >= MIN_INTERVAL_SEEDS
        limits = (estimate.low, estimate.high) if has_interval else (values.min(), values.max())
        axes.plot([setting] * 2, limits, "_-", color=color, linewidth=1)


def _get_color(variant: str) -> str:
    return dict(zip(VARIANTS, cycle(_PALETTE)))[variant]
