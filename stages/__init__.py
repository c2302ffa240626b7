"""One script for each stage of `dvc.yaml`: read params, call the library, write outputs."""

import gc
import sys
from collections.abc import Callable

from hinting.core.errors import exit_on_error
from hinting.core.logging_config import configure_logging
from hinting.core.openmp import limit_spin_waiting
from hinting.core.pins import check_installed_versions
from hinting.core.process import exit_with_parent
from hinting.core.stage_inputs import open_stage_params

# Importing torch creates millions of long-lived objects, which the collector would keep scanning.
gc.set_threshold(500_000)
limit_spin_waiting()
exit_with_parent()


def run_stage(main: Callable[..., None]) -> None:
    """Call `main` with the parameters and the command's arguments. Fail if an input changes."""
    configure_logging()
    with exit_on_error():
        check_installed_versions()
        with open_stage_params() as params:
            main(params, *sys.argv[1:])
    gc.freeze()
