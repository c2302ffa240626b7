"""Write the report and its figures."""

from hinting.core.params import ParamsFile
from hinting.core.paths import METRICS_DIRECTORY
from hinting.reporting.report import write_report
from hinting.reporting.results import ReportData
from stages import run_stage


def main(params: ParamsFile) -> None:
    keys = ("experiments", "configs", "seeds", "hint", "align.method")
    write_report(ReportData(*map(params.get, keys)), METRICS_DIRECTORY)


if __name__ == "__main__":
    run_stage(main)
