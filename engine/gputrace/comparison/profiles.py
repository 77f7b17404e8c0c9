"""What the hardware reports say of each profiled kernel, as things to compare."""

from collections import defaultdict
from dataclasses import dataclass, field

from gputrace.model.results import Result

READS = ("metrics", "kernel_metrics", "instructions", "memory_access")

VERDICT = "verdict"

_METRIC_COLUMNS = ["name", "metric", "unit", "value", "launches", "combined_by"]
_VERDICTS = (VERDICT, "busiest_unit", "limiter", "top_stall")
_UNITS: dict[str, dict[str, str | None]] = {
    "kernel_metrics": {
        "sm_pct": "%",
        "memory_pct": "%",
        "dram_pct": "%",
        "dram_bytes_per_second": "byte/s",
        "occupancy_pct": "%",
        "theoretical_occupancy_pct": "%",
        "waves": None,
        "roofline_pct": "%",
    },
    "instructions": {
        "flops_per_second": "FLOP/s",
        "flops_per_dram_byte": "FLOP/byte",
        "active_threads_per_warp": None,
    },
    "memory_access": {"sectors_per_request": None, "wavefronts_per_request": None},
}
"""By report, the columns that do not grow with the number of launches."""

Values = dict[tuple[str, str | None], float]
"""By name and unit."""


@dataclass(frozen=True)
class Profile:
    """Only what is known."""

    metrics: Values = field(default_factory=dict)
    """Counters are per launch."""
    figures: Values = field(default_factory=dict)
    verdicts: dict[str, str] = field(default_factory=dict)


def read_profiles(measured: Result) -> dict[str, Profile]:
    """By the kernel's name in the export."""
    profiles: dict[str, Profile] = defaultdict(Profile)
    for batch in measured.reports["metrics"].select(_METRIC_COLUMNS).to_batches():
        for row in batch.to_pylist():
            if row["value"] is not None:
                launches = row["launches"] if row["combined_by"] == "sum" else 1
                profiles[row["name"]].metrics[row["metric"], row["unit"]] = row["value"] / launches
    rows = {report: measured.reports[report].to_pylist() for report in _UNITS}
    rows["kernel_metrics"] = [
        row | {"name": row["metrics_name"]} for row in rows["kernel_metrics"] if row["metrics_name"]
    ]
    for row in rows["kernel_metrics"]:
        profiles[row["name"]].verdicts.update({name: row[name] for name in _VERDICTS if row[name]})
    for row in rows["memory_access"]:
        if row["status"]:
            profiles[row["name"]].verdicts[f"{row['space']} {row['access']}"] = row["status"]
    for report, units in _UNITS.items():
        for row in rows[report]:
            prefix = f"{row['space']} {row['access']} " if "space" in row else ""
            for column, unit in units.items():
                if row[column] is not None:
                    profiles[row["name"]].figures[prefix + column, unit] = row[column]
    return dict(profiles)
