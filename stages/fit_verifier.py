"""Fit a verifier's head, and score it by cross-validation."""

import numpy as np
import pandas as pd

from hinting.core.fileio import write_json
from hinting.core.params import ParamsFile
from hinting.core.paths import VerifierPaths
from hinting.verification.fitting import fit_head
from hinting.verification.scoring import score_predictions
from stages import run_stage


def main(params: ParamsFile, name: str) -> None:
    paths = VerifierPaths(name)
    table = pd.read_parquet(paths.features)
    features = np.stack(table.pop("features").tolist())
    head, table["plausibility"] = fit_head(
        table.attrs["encoder"], features, table["label"].tolist(), table["group"].tolist()
    )
    head.write_file(paths.directory)
    is_true_state = table["source"].eq("pasta") & table["label"]
    sets = {
        "pasta": table["source"].eq("pasta"),
        "ckbp": table["source"].eq("ckbp"),
        "unrelated": table["source"].eq("unrelated") | is_true_state,
    }
    scores = {source: score_predictions(table[rows]) for source, rows in sets.items()}
    write_json(paths.metrics_directory / "validation.json", scores)


if __name__ == "__main__":
    run_stage(main)
