"""The UI's wording of part names and error messages, which avoids the library's identifiers."""

import re

PART_LABELS = {
    "specific.subject": "the cause in this story",
    "specific.object": "the effect in this story",
    "general.subject": "the cause in general",
    "general.object": "the effect in general",
    "subject": "the subject",
    "object": "the answer",
}
_PART_NAME = re.compile(rf"(?:^|(?<= for ))(?:{'|'.join(map(re.escape, PART_LABELS))})\b")
_REWRITE_RULES = (
    (r"^(sentence \d+): .*max_input_tokens.*", r"\1, with any hint, is too long for this model"),
    (r".*max_target_tokens.*", "the prefix and keywords are too long for this model"),
    (
        r"^`sentence` is (-?\d+); (the story has sentences 1 to \d+).*",
        r"there is no sentence \1: \2",
    ),
    (r"^`free`", "letting the model ignore hints"),
    (r"^`about`", "“About”"),
    (r"^`story`", "the story"),
    (r"`(.+?)`", r"“\1”"),
)


def format_plain_message(error: Exception) -> str:
    """Return the message of `error` as a sentence that uses the labels of the UI."""
    message = _PART_NAME.sub(lambda match: PART_LABELS[match[0]], str(error), count=1)
    for pattern, replacement in _REWRITE_RULES:
        message = re.sub(pattern, replacement, message)
    return f"{message[:1].upper()}{message[1:].removesuffix('.')}."
