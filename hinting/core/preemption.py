"""Deferring the SIGTERM that ends a Slurm job until the stage has saved a checkpoint."""

import os
import signal
import sys
from pathlib import Path

CHECKPOINT_REPORT_VARIABLE = "HINTING_CHECKPOINT_REPORT"
"""Environment variable with the file in which a job reports its checkpoint to `hinting run`."""


class PreemptionHandler:
    """Sets `is_signaled` on SIGTERM. It does nothing unless `CHECKPOINT_REPORT_VARIABLE` is set.

    The report file exists once the handler is installed, and is empty until the first save.
    """

    def __init__(self) -> None:
        self.is_signaled = False
        self._report_path = os.environ.get(CHECKPOINT_REPORT_VARIABLE)
        if self._report_path:
            signal.signal(signal.SIGTERM, lambda *_: setattr(self, "is_signaled", True))
            Path(self._report_path).touch()

    def report_checkpoint(self, state_path: Path) -> None:
        """Report that `state_path` is saved, and exit if SIGTERM has arrived."""
        if self._report_path:
            Path(self._report_path).write_bytes(bytes(state_path.resolve()))
        if self.is_signaled:
            print(f"received SIGTERM, and saved {state_path}", file=sys.stderr)
            sys.exit(128 + signal.SIGTERM)
