"""The columns that a predictions file has in addition to those of an example."""

from hinting.evaluation.predictions import QUERY_COLUMNS

PREDICTION_COLUMNS = {
    "input": "string",
    "output": "string",
    "raw_output": "string",
    "is_cut": "bool",
    "hit_limit": "bool",
    **QUERY_COLUMNS,
}
"""Parquet types. `raw_output`, `is_cut` and `hit_limit` are null for constrained queries and for
outputs that were read from a file. The first two are also null for a trained model."""
