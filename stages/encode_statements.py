"""Compute the features of a verifier's training statements."""

import pandas as pd

from hinting.core.fileio import atomic_write
from hinting.core.params import ParamsFile
from hinting.core.paths import VerifierPaths
from hinting.modeling.device import configure_runtime
from hinting.modeling.model_reference import resolve_revision
from hinting.verification.config import VerifierConfig
from hinting.verification.datasets import load_training_sets
from hinting.verification.pair_encoder import PairEncoder
from stages import run_stage


def main(params: ParamsFile, name: str) -> None:
    configure_runtime()
    config = params.load(f"verifiers.{name}", VerifierConfig)
    sets = load_training_sets(config)
    table = pd.concat(pd.DataFrame(rows).assign(source=source) for source, rows in sets.items())
    pairs = list(zip(table["story"], table["statement"], strict=True))
    table["features"] = list(PairEncoder(config.encoder).encode_pairs(pairs))
    table.attrs["encoder"] = resolve_revision(config.encoder)
    with atomic_write(VerifierPaths(name).features) as path:
        table.to_parquet(path, index=False)


if __name__ == "__main__":
    run_stage(main)
