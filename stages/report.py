"""Write the report and its figures."""

from hinting.alignment.config import DEFAULT_METHOD
from hinting.core.params import ParamsFile
from hinting.core.paths import METRICS_DIRECTORY
from hinting.reporting.report import write_report
from hinting.reporting.results import ReportData
from stages import run_stage


def main(params: ParamsFile) -> None:
    sections = {name: params.get(name) for name in ("experiments", "configs", "seeds", "hint")}
    data = ReportData(**sections, align_method=params.get("align.method", DEFAULT_METHOD))
    write_report(data, METRICS_DIRECTORY)


if __name__ == "__main__":
    run_stage(main)
