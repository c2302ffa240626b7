"""Result rows and `results.json`.

A run replaces only the rows that it measured, so each row records its own hardware.
"""

import json
import platform
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers

from benchmarks.harness import Timing
from hinting.modeling.device import DeviceConfig

RESULTS_PATH = Path(__file__).with_name("results.json")
ResultRows = dict[str, dict[str, Any]]


def compare_timings(timings: Mapping[str, Timing], baseline_name: str, unit: str) -> dict[str, Any]:
    """Return a row that compares `timings["ours"]` with a baseline on the trials that both ran."""
    timing, baseline = timings["ours"], timings[baseline_name]
    trial_count = min(len(timing.trials), len(baseline.trials))
    throughput = timing.compute_throughput(trial_count)
    baseline_throughput = baseline.compute_throughput(trial_count)
    return {
        "ratio": _round_significant(throughput / baseline_throughput),
        "unit": unit,
        "ours": _round_significant(throughput),
        "peer": _round_significant(baseline_throughput),
        "ours_peak_mb": timing.peak_mb,
        "peer_peak_mb": baseline.peak_mb,
    }


def save_results(rows: ResultRows) -> None:
    """Add a hardware description to `rows`, merge them into `results.json` and print them."""
    existing = json.loads(RESULTS_PATH.read_bytes()) if RESULTS_PATH.exists() else {}
    stamped = {name: row | {"hardware": _describe_hardware()} for name, row in rows.items()}
    RESULTS_PATH.write_text(json.dumps(existing | stamped, indent=2) + "\n", encoding="utf-8")
    print(json.dumps(stamped, indent=2), flush=True)


def _describe_hardware() -> str:
    device_config, cpuinfo = DeviceConfig.detect("auto"), Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    name = f"{match[1] if match else platform.machine()}, {torch.get_num_threads()} threads"
    if device_config.device.type == "cuda":
        name = torch.cuda.get_device_name(device_config.device)
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    return f"{name}, {device_config.precision}; {versions}"


def _round_significant(value: float) -> float:
    return float(f"{value:.3g}")
