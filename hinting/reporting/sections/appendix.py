"""The report's last sections: sample outputs, and the experimental setup."""

from collections.abc import Iterator

from hinting.core.markdown import format_code_block
from hinting.evaluation.conditions import CONDITIONS
from hinting.evaluation.predictions import GOLD_HINT, UNHINTED, QueryGroup
from hinting.hints.config import BASELINE_VARIANT
from hinting.modeling.model_reference import parse_model_reference
from hinting.reporting.blocks import Block, Code, Table
from hinting.reporting.results import ReportData

_SHOWCASE_SOURCES = {
    "sample": "model-written stories from the sample",
    "validation": "items of the validation set",
}


def render_samples(data: ReportData) -> Iterator[Block]:
    hinted = [variant for variant in data.variants if variant != BASELINE_VARIANT]
    variants = [variant for variant in data.variants if variant in (BASELINE_VARIANT, *hinted[:1])]
    samples = {name: list(_iter_sample_lines(data, name, variants)) for name in data.experiments}
    if any(samples.values()):
        yield "## Outputs with and without a hint"
    for experiment, lines in samples.items():
        if lines:
            source = _SHOWCASE_SOURCES[data.read_json(experiment, "origin")["showcase"]]
            yield f"### {experiment}"
            yield f"From seed {data.seeds[0]}, on {source}."
            yield format_code_block(lines[:-1])


def render_setup(data: ReportData) -> Iterator[Block]:
    yield "## Setup"
    hint_values = (f"`hint.{k}` is {value}" for k, value in data.hint.items() if value is not None)
    yield f"Seeds: {', '.join(map(str, data.seeds))}. {', '.join(hint_values)}."
    columns = [_describe_experiment(data, name) for name in data.experiments]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    header = ["", *data.experiments]
    yield Table("setup", "Models and evaluation sets.", header, [rows], len(header))
    for experiment, *_ in data.group_experiments_by_data(data.experiments):
        title, counts = data.get_data_title(experiment), data.read_json(experiment, "data_counts")
        rows = [[name.replace("_", " "), f"{count:,}"] for name, count in counts.items()]
        yield Table(f"data_{experiment}", f"{title}: counts.", [title, ""], [rows], label_count=1)


def _iter_sample_lines(data: ReportData, experiment: str, variants: list[str]) -> Iterator[str]:
    task = data.get_task(experiment)
    last_epochs = {name: data.read_predictions(experiment, name).popitem()[1] for name in variants}
    samples = last_epochs[variants[0]].get(QueryGroup("showcase", GOLD_HINT), ())
    for index, (example, _) in enumerate(samples):
        assert example.hint is not None
        yield task.format_input(example.with_hint(None))
        yield f"hint: {task.format_hint(example.hint)}"
        for variant, predictions in last_epochs.items():
            for condition, label in ((UNHINTED, "without"), (GOLD_HINT, "with")):
                output = predictions[QueryGroup("showcase", condition)][index].output
                yield f"  {f'`{variant}` {label} it:':<20} {output}"
        yield ""


def _describe_experiment(data: ReportData, experiment: str) -> dict[str, str]:
    config = data.experiments[experiment]
    epochs = data.read_predictions(experiment, data.variants[0])
    sizes = {key: str(len(group)) for key, group in epochs[max(epochs)].items()}
    signatures = data.read_json(experiment, "signatures")
    return {
        "model": Code(parse_model_reference(config["model"]["pretrained"]).source),
        "training examples, at most": str(config["examples"]["max_train"] or "all"),
        "epochs scored": ", ".join(map(str, epochs)),
        "validation items": sizes[QueryGroup("validation")],
        "test items": sizes[QueryGroup("test")],
        f"control items ({', '.join(CONDITIONS)})": ", ".join(
            sizes.get(QueryGroup("test", name), "0") for name in CONDITIONS
        ),
        **{f"{metric} signature": Code(text) for metric, text in signatures.items()},
    }
