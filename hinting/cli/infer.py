import json
from pathlib import Path
from typing import Annotated, Any

import typer

from hinting.cli.common import (
    STORY_OPTION,
    ModelName,
    PrecisionOption,
    VerifierOption,
    VerifyOption,
    load_model_for_cli,
)
from hinting.cli.decoding_options import add_decoding_options
from hinting.core.errors import HintingError
from hinting.generation.config import DecodingConfig


@add_decoding_options
def infer(
    model: ModelName,
    story: Annotated[str | None, STORY_OPTION] = None,
    sentence: Annotated[
        str | None, typer.Option(metavar="N", help="Its number, from 1, or its text.")
    ] = None,
    relation: Annotated[
        str | None, typer.Option(metavar="R", help="Such as event_after, 6 or xWant.")
    ] = None,
    hints: Annotated[
        list[str] | None,
        typer.Option("--hint", metavar="PART=TEXT", help="Such as specific.subject=…; repeatable."),
    ] = None,
    prefixes: Annotated[
        list[str] | None,
        typer.Option("--prefix", metavar="PART=TEXT", help="A part's first words; repeatable."),
    ] = None,
    keywords: Annotated[
        list[str] | None,
        typer.Option(metavar="PART=WORD,…", help="Words that a part must contain; repeatable."),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--input", metavar="FILE", help="Questions, or `inspect`'s output."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="A list of answers; one line for each question.")
    ] = False,
    show_prompt: Annotated[
        bool, typer.Option("--show-prompt", help="Print the model's exact input too.")
    ] = False,
    verify: VerifyOption = False,
    verifier_directory: VerifierOption = None,
    precision: PrecisionOption = "auto",
    **options: Any,
) -> None:
    """Infer commonsense about a sentence of a story, steered by any hints."""
    from hinting.inference.input_files import parse_hint_arguments, read_questions, split_keywords
    from hinting.inference.inputs import Question, QuestionValidator
    from hinting.modeling.metadata import ModelMetadata
    from hinting.text.sentences import parse_story

    config, validator = DecodingConfig(**options), QuestionValidator(ModelMetadata.read(model))
    if (
        file
        and (story, sentence, relation) == (None, None, None)
        and not (hints or prefixes or keywords)
    ):
        examples = read_questions(file, validator)
    elif not file and story is not None and sentence is not None and relation is not None:
        hint, prefix, words = (parse_hint_arguments(a or []) for a in (hints, prefixes, keywords))
        target = parse_story(story), sentence, relation
        examples = [validator.build_example(Question(*target, hint, prefix, split_keywords(words)))]
    else:
        raise HintingError("give either --story, --sentence and --relation, or --input")

    verify = verify or config.min_plausibility is not None
    loaded_model = load_model_for_cli(model, precision, verify, verifier_directory)
    for example, answers in zip(examples, loaded_model.iter_answers(examples, config), strict=True):
        prompt = {"prompt": loaded_model.format_prompt(example)} if show_prompt else {}
        if as_json:
            row_id = {"id": example.source_ids[0]} if example.source_ids else {}
            rows = [row_id | row | prompt for row in loaded_model.serialize_answers(answers)]
            lines = [json.dumps(rows, ensure_ascii=False)]
        else:
            lines = [f"{example.id}:"] if file else []
            lines += [f"sentence {example.sentence_index + 1}: {example.sentence}"]
            lines += [f"prompt: {text}" for text in prompt.values()]
            for answer in answers:
                note = (
                    ""
                    if answer.plausibility is None
                    else f"  (plausibility {answer.plausibility:.2f})"
                )
                lines.append(f"{answer.score:.2f}  {answer.text}{note}")
        typer.echo("\n".join(lines).encode())  # As bytes, so that it is UTF-8 in any locale.
