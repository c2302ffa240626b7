"""Shorthands for reading a file of outputs and a scorer's results."""

from hinting.data.readers.system_outputs import UNHINTED_TEST, match_outputs, read_output_groups


def read_outputs(path, items, allow_missing=False):
    rows = read_output_groups(path).get(UNHINTED_TEST, [])
    return match_outputs(str(path), rows, items, items, allow_missing)


def flatten_keys(scores):
    return {key.flat_name: score for key, score in scores.items()}
