"""The OpenMP wait policy, which the runtime reads once, when torch is imported."""

import os


def limit_spin_waiting() -> None:
    """Make idle threads sleep. By default they spin-wait, which starves others on a loaded host."""
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
