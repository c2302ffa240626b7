"""The UI's wording of part names and errors, which names only the fields that the page has."""

from hinting.core.errors import HintingError
from hinting.core.input_errors import InputError
from hinting.text.sentences import truncate_text

PART_LABELS = {
    "specific.subject": "the cause in this story",
    "specific.object": "the effect in this story",
    "general.subject": "the cause in general",
    "general.object": "the effect in general",
    "subject": "the subject",
    "object": "the answer",
}
_TEMPLATES = {
    "empty_text": "{label} needs more than the reserved characters *, < and >.",
    "entity_not_found": "“{text}” is not in the story; use the story's own words.",
    "free_conflict": "“Let the model ignore hints” cannot be combined with “Prefix” or “Keywords”.",
    "hint_conflict": "{label} cannot be combined with “Prefix” or “Keywords”.",
    "input_too_long": "Sentence {sentence_number} is too long for this model.",
    "invalid_list": "{label} is in square brackets, but is not a JSON list of sentences.",
    "limit_exceeded": "{label} has {size:,} {unit}, and the limit is {limit:,}.",
    "reserved_syntax": "{label} cannot contain *, <, > or “hint:”.",
    "sentence_out_of_range": (
        "There is no sentence {sentence_number}: the story has sentences 1 to {sentence_count}."
    ),
    "too_many_questions": (
        "This graph needs up to {question_count:,} answers, and the limit is {limit:,}. "
        "{advice} fewer questions or shorten the story."
    ),
    "unwritable_text": "This model cannot write “{text}”. Remove it from “Prefix” or “Keywords”.",
}


def format_error(error: HintingError, inferred_part: str | None = None) -> str:
    """Return the page's message for `error`.

    Args:
        error: One without a code keeps its own message, as a sentence.
        inferred_part: The part that the Hint field fills, or None if the form has no such field.
    """
    if not isinstance(error, InputError) or error.code is None:
        message = str(error).removesuffix(".")
        return f"{message[:1].upper()}{message[1:]}."
    details = error.details
    # A graph's hint is the sentence itself, so there the sentence is the cause.
    if inferred_part and details.get("fits_without_hint"):
        return "The hint is too long for this model. Shorten it."
    label = details.get("field", "").capitalize()
    if (part := details.get("part")) and part != inferred_part:
        label = f"{label} for {PART_LABELS.get(part, part)}"
    max_depth = details.get("max_depth")
    values = {
        "label": f"“{label}”",
        "text": truncate_text(details.get("text", ""), 60),
        "advice": f"Set “Depth” to {max_depth}, select" if max_depth else "Select",
    }
    return _TEMPLATES[error.code].format_map(details | values)
