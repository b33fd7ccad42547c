"""Effects and their uncertainty, from the tables of a run."""

from cuescope.harness.statistics.bootstrap import interval
from cuescope.harness.statistics.effects import effects_table

__all__ = ["effects_table", "interval"]
