"""`diff`: what changed between two captures."""

from gputrace.comparison.comparing import diff
from gputrace.comparison.result import Comparison

__all__ = ["Comparison", "diff"]
