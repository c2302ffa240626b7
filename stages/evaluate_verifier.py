"""Score a verifier on the test sets, and plot its calibration."""

import pandas as pd

from hinting.core.fileio import atomic_write, write_json
from hinting.core.params import ParamsFile
from hinting.core.paths import VerifierPaths
from hinting.modeling.device import configure_runtime
from hinting.reporting.calibration import plot_calibration
from hinting.verification.config import VerifierConfig
from hinting.verification.datasets import load_test_sets
from hinting.verification.scoring import bin_predictions, score_predictions
from hinting.verification.verifier import load_verifier
from stages import run_stage

_TITLES = {"pasta": "PASTA", "ckbp": "CKBP", "glucose": "GLUCOSE, own or other story"}


def main(params: ParamsFile, name: str) -> None:
    configure_runtime()
    paths, sets = (
        VerifierPaths(name),
        load_test_sets(params.load(f"verifiers.{name}", VerifierConfig)),
    )
    verifier, tables = load_verifier(paths.directory), {}
    for source, rows in sets.items():
        plausibilities = verifier.verify_batch((row.story, row.statement) for row in rows)
        tables[source] = pd.DataFrame(rows).assign(plausibility=plausibilities, source=source)
    with atomic_write(paths.predictions) as path:
        pd.concat(tables.values()).to_parquet(path, index=False)
    scores = {source: score_predictions(table) for source, table in tables.items()}
    write_json(paths.metrics_directory / "test.json", scores)
    bins = {_TITLES[source]: bin_predictions(table) for source, table in tables.items()}
    plot_calibration(bins, paths.metrics_directory / "calibration.png")


if __name__ == "__main__":
    run_stage(main)
