"""The model card, rendered from a saved model's files. Training does not import this."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from huggingface_hub.repocard_data import EvalResult, eval_results_to_model_index
from transformers import AutoTokenizer

from hinting.core.datatypes import Example, Hint, Story
from hinting.core.fileio import write_text
from hinting.core.markdown import format_code_block, format_code_span
from hinting.data.attribution import UNKNOWN_LICENSE
from hinting.modeling.chat import ChatFormat, derive_chat_format
from hinting.modeling.metadata import ModelMetadata
from hinting.modeling.model_reference import parse_model_reference
from hinting.modeling.prompts import wrap_input
from hinting.tasks.registry import get_task

_STORY = Story("", ("Ana woke up late.", "She missed the bus.", "She walked to work."))
_HUB_ID = re.compile(r"([\w.-]+(?:/[\w.-]+)?)@[0-9a-f]{40}")
"""A hub model as `hinting.json` records it. Any other `pretrained` is a directory."""
_HUB_LICENSE = re.compile(
    r"mit|apache-2\.0|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|cc-by(-nc)?(-sa)?-3\.0"
    r"|odc-by|odbl|gpl-[23]\.0"
)
"""Common identifiers of the hub, which rejects a card with one that it does not know."""
_CARD = """\
---
{front_matter}---

# {base}, fine-tuned for contextual commonsense ({task})

Given a story, one of its sentences and a relation, it writes an assertion about that sentence. It
was made by `hinting`, an implementation of *Can Language Models Take A Hint?*

## Data and licence

{data}

Those terms pass to this model, along with the licence of {root}.
{lineage}{scores}
## Configuration

{settings}

## Use

```python
import hinting

hinting.load(MODEL_DIRECTORY).infer({story!r}, 2, {relation!r})
```

It also loads in plain `{library}`, where you write the input and parse the output yourself:

```python
{usage}
```

## Limits

- Its assertions are guesses. They can be false, circular or stereotyped, like its training data.
- It reads English, and at most five sentences around the target.
- {hints}
"""
_MODEL_USAGE = """\
from transformers import AutoModelFor{kind}, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(MODEL_DIRECTORY)
model = AutoModelFor{kind}.from_pretrained(MODEL_DIRECTORY)
inputs = tokenizer({prompt!r}, {options}return_tensors="pt")
print(tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True))"""
_ADAPTER_USAGE = """\
from peft import AutoPeftModelFor{kind}
from transformers import AutoTokenizer, GenerationConfig

tokenizer = AutoTokenizer.from_pretrained(MODEL_DIRECTORY)
model = AutoPeftModelFor{kind}.from_pretrained(MODEL_DIRECTORY, dtype="float32")
inputs = tokenizer({prompt!r}, {options}return_tensors="pt")
config = GenerationConfig.from_pretrained(MODEL_DIRECTORY)
output = model.generate(**inputs, generation_config=config)
print(tokenizer.decode(output[0], skip_special_tokens=True))"""


class EvaluationResult(NamedTuple):
    """A model's scores by metric name, on `item_count` items of the test set of `dataset`."""

    dataset: str
    item_count: int
    scores: Mapping[str, float]


def write_model_card(directory: Path, results: Sequence[EvaluationResult] = ()) -> None:
    """Write `README.md` into the saved model at `directory`."""
    metadata, adapter_path = ModelMetadata.read(directory), directory / "adapter_config.json"
    has_adapter = adapter_path.exists()
    config = json.loads((adapter_path if has_adapter else directory / "config.json").read_bytes())
    is_encoder_decoder = config.get("is_encoder_decoder", config.get("task_type") == "SEQ_2_SEQ_LM")
    chat_format = None
    if metadata.config.chat:
        chat_format = derive_chat_format(AutoTokenizer.from_pretrained(directory))
    card = render_model_card(metadata, is_encoder_decoder, results, has_adapter, chat_format)
    write_text(directory / "README.md", card)


def render_model_card(
    metadata: ModelMetadata,
    is_encoder_decoder: bool,
    results: Sequence[EvaluationResult] = (),
    has_adapter: bool = False,
    chat_format: ChatFormat | None = None,
) -> str:
    task, training = get_task(metadata.task_name), dict(metadata.training)
    attributions, recipe = training.pop("data"), training.pop("recipe")
    licenses, lineage = training.pop("licenses", []), training.pop("lineage", [])
    bases = [*(ancestor["pretrained"] for ancestor in lineage), metadata.config.pretrained]
    front_matter = _build_front_matter(task.name, bases, licenses)
    if has_adapter:
        front_matter["library_name"] = "peft"
        if "base_model" in front_matter:
            front_matter["base_model_relation"] = "adapter"
    if results:
        name = f"{_get_short_name(bases[-1])}-{task.name}-{training['config']}"
        entries = [
            EvalResult("text-generation", dataset, dataset, metric, value, dataset_split="test")
            for dataset, _, scores in results
            for metric, value in scores.items()
        ]
        front_matter["model-index"] = eval_results_to_model_index(name, entries)
    example = Example("", _STORY, 1, training["relations"][0])
    training["relations"] = ", ".join(training["relations"])
    if position := training["hint_position"]:
        hint_parts = ((task.get_inferred_part(example), "she is late"),)
        example = example.with_hint(Hint(hint_parts, None, position))
    values = vars(metadata.config) | training | recipe
    return _CARD.format(
        task=task.name,
        front_matter=yaml.safe_dump(front_matter, sort_keys=False),
        base=format_code_span(_get_short_name(bases[-1])),
        root=format_code_span(_get_short_name(bases[0])),
        lineage=_render_lineage(lineage),
        scores=_render_scores(results),
        data="\n".join(f"- {attribution}" for attribution in attributions),
        settings=format_code_block(f"{name}: {value}" for name, value in values.items()),
        story=" ".join(_STORY.sentences),
        relation=example.relation,
        library=front_matter["library_name"],
        usage=(_ADAPTER_USAGE if has_adapter else _MODEL_USAGE).format(
            kind="Seq2SeqLM" if is_encoder_decoder else "CausalLM",
            prompt=wrap_input(task, task.format_input(example), is_encoder_decoder, chat_format),
            options="add_special_tokens=False, " if chat_format else "",
        ),
        hints=(
            "It takes up a hint whether or not the hint is true of the story."
            if position
            else "It was trained without hints, and follows them only under constrained decoding."
        ),
    )


def _get_short_name(pretrained: str) -> str:
    return Path(parse_model_reference(pretrained).source).name


def _build_front_matter(
    task_name: str, bases: Sequence[str], licenses: Sequence[str]
) -> dict[str, Any]:
    """Return the hub's metadata. `base_model` is the last of `bases` that is on the hub."""
    front_matter: dict[str, Any] = {
        "library_name": "transformers",
        "language": "en",
        "license": _select_hub_license(licenses),
        "tags": ["hinting", "commonsense", task_name],
    }
    if hub_ids := [match[1] for match in map(_HUB_ID.fullmatch, bases) if match]:
        front_matter |= {"base_model": hub_ids[-1], "base_model_relation": "finetune"}
    return front_matter


def _select_hub_license(licenses: Sequence[str]) -> str:
    """Return the identifier that all of the data has, or else `other` or `unknown`."""
    identifiers = {"-".join(name.lower().split()) for name in licenses}
    if identifiers <= {UNKNOWN_LICENSE}:
        return UNKNOWN_LICENSE
    identifier = identifiers.pop()
    return identifier if not identifiers and _HUB_LICENSE.fullmatch(identifier) else "other"


def _render_lineage(lineage: Sequence[Mapping[str, Any]]) -> str:
    if not lineage:
        return ""
    lines = (", ".join(f"{key}: {value}" for key, value in step.items()) for step in lineage)
    introduction = "It continues from these trainings, oldest first, whose data is listed above."
    return f"\n## Lineage\n\n{introduction}\n\n{format_code_block(lines)}\n"


def _render_scores(results: Sequence[EvaluationResult]) -> str:
    if not results:
        return ""
    rows = "".join(
        f"| {format_code_span(result.dataset)} ({result.item_count} items) | `{name}` | {value} |\n"
        for result in results
        for name, value in result.scores.items()
    )
    return (
        "\n## Scores\n\nFrom 0 to 100, for this one seed, with free decoding. The `control_` and "
        "`probe_` metrics measure\nhow closely it follows hints, on a subset of the items. "
        "The others are without hints.\n\n"
        f"| test set | metric | score |\n|---|---|---:|\n{rows}"
    )
