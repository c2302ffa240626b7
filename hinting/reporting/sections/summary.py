"""The report's opening section: the effects of hints, and the main scores."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from hinting.core.markdown import MISSING_VALUE
from hinting.evaluation.metrics.keys import add_keys
from hinting.evaluation.statistics.contrasts import SystemPair
from hinting.evaluation.statistics.pairing import SystemId
from hinting.evaluation.statistics.significance import PairedTest
from hinting.reporting.blocks import Block, Table
from hinting.reporting.cells import SIGNIFICANCE_MARK, UNDEFINED, UNTESTED_MARK
from hinting.reporting.results import ReportData
from hinting.reporting.sections.caveats import render_caveats
from hinting.reporting.tables import build_score_table, get_headline_headings


def render_summary(data: ReportData) -> Iterator[Block]:
    yield "## Headline"
    if on_sample := [n for n in data.experiments if data.read_json(n, "origin")["uses_sample"]]:
        scope = "" if len(on_sample) == len(data.experiments) else f" of {', '.join(on_sample)}"
        yield (
            f"**The numbers{scope} show the machinery and are not results:** "
            "they come from a small, model-written sample."
        )
    headings = get_headline_headings()
    yield from render_effects(data, headings)
    experiments, caption = list(data.experiments), "Test scores from 0 to 100, as means over seeds."
    yield build_score_table(
        data, "scores", caption, experiments, add_keys(headings), show_spread=False
    )
    yield (
        f"{caption} The scores up to `circular` are without hints. It is the share of parsed "
        "outputs that only restate the sentence, so lower is better. "
        "The last is the share of outputs that take up a hint from another story word for word."
    )
    yield "\n".join(
        f"- {name}: {summarize_baselines(data, name)}{_summarize_alignment(data, name)}"
        for name in experiments
    )
    glucose_experiments = data.group_experiments_by_task().get("glucose", [])
    if glucose_experiments:
        yield "The inferred scores cover the one part of a rule that the sentence does not give."
    if any("flan" in data.experiments[name]["model"]["pretrained"] for name in glucose_experiments):
        yield "flan-t5 was instruction-tuned on tasks made from GLUCOSE, and may know its stories."
    yield from render_caveats(data)


def render_effects(data: ReportData, headings: Mapping[str, str]) -> Iterator[Block]:
    """Yield a table of the differences in the metrics of `headings`, and its legend."""
    groups, all_tests = [], []
    for experiment in data.experiments:
        rows = []
        for system, reference in data.list_variant_pairs(experiment):
            tests = [data.get_test(system, reference, metric) for metric in headings]
            label = f"{system.name} vs {reference.name}"
            rows.append([experiment, label, *map(_format_effect, tests)])
            all_tests += [test for test in tests if test]
        groups.append(rows)
    if not all_tests:
        return
    legend = []
    if tested := [test for test in all_tests if not test.note]:
        significant_count = sum(test.holds for test in tested)
        legend.append(
            f"{SIGNIFICANCE_MARK} Significant ({significant_count} of {len(tested)} tested): a "
            f"paired test over {len(data.seeds)} seeds and the test stories gives a Holm-corrected "
            "p below 0.05."
        )
    if notes := dict.fromkeys(test.note for test in all_tests if test.note):
        legend.append(f"{UNTESTED_MARK} Not tested: {', or '.join(notes)}.")
    caption = " ".join(["Differences between configurations, in points.", *legend])
    header = ["experiment", "comparison", *headings.values()]
    yield Table("effects", caption, header, groups, label_count=2).drop_empty_columns()
    caveat = " A difference that is not significant may still be real." if tested else ""
    yield caption.replace("*", "\\*") + caveat


def summarize_baselines(data: ReportData, experiment: str) -> str:
    best = data.find_best_baseline(experiment)
    pairs = [(SystemId(experiment, variant), best) for variant in data.variants]
    meteor = fmean(data.get_values(*best, "meteor"))
    return _describe_gains(
        data, pairs, f"the best baseline's, which is {meteor:.1f} (`{best.name}`)"
    )


def _summarize_alignment(data: ReportData, experiment: str) -> str:
    pairs_by_reference = defaultdict(list)
    for system, reference in data.list_alignment_pairs():
        if system.experiment == experiment:
            pairs_by_reference[reference.experiment].append((system, reference))
    return "".join(
        " " + _describe_gains(data, pairs, f"that of the same configuration of {name}")
        for name, pairs in pairs_by_reference.items()
    )


def _describe_gains(data: ReportData, pairs: Sequence[SystemPair], reference_text: str) -> str:
    """Return a sentence that counts the gains in METEOR of `pairs`, and the significant ones."""
    tests = filter(None, (data.get_test(*pair, "meteor") for pair in pairs))
    gains = [test for test in tests if test.difference > 0]
    text = f"{len(gains)} of {len(pairs)} configurations have a mean METEOR above {reference_text}"
    if any(not test.note for test in gains):
        text += f", and {sum(test.holds for test in gains)} of them significantly"
    return f"{text}."


def _format_effect(test: PairedTest | None) -> str:
    if test is None:
        return MISSING_VALUE
    if math.isnan(difference := test.difference):
        return UNDEFINED
    mark = UNTESTED_MARK if test.note else SIGNIFICANCE_MARK if test.holds else ""
    return f"{difference:+z.1f}{mark}"
