"""Copy the model of one run for sharing, with its scores in its card."""

from hinting.core.params import ParamsFile
from hinting.core.paths import EXPORTS_DIRECTORY, Run
from hinting.reporting.export import export_model
from stages import run_stage


def main(params: ParamsFile, name: str) -> None:
    experiment, variant, seed = params.get(f"export.{name}").split("-")
    export_model(Run(experiment, variant, int(seed)), EXPORTS_DIRECTORY / name)


if __name__ == "__main__":
    run_stage(main)
