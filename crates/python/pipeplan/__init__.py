"""Check, simulate, draw and optimise pipeline-parallel training schedules.

Each function takes files, then the command line's flags as keyword arguments:

>>> import pipeplan
>>> pipeplan.simulate(schedule="1f1b", pp=4, microbatches=8).step_time_ms
33.0
"""

from ._documents import Candidate, Document, Finding, Fix, Layout, Rank, Skipped, Step, Verdict
from ._errors import Error, InputError, JobError, JobWarning
from ._native import Patch, __version__
from ._results import Calibration, Check, Comparison, Fixed, Optimization, Plan, Result, Simulation
from ._verbs import calibrate, check, compare, fix, optimize, plan, simulate

__all__ = [
    "Calibration",
    "Candidate",
    "Check",
    "Comparison",
    "Document",
    "Error",
    "Finding",
    "Fix",
    "Fixed",
    "InputError",
    "JobError",
    "JobWarning",
    "Layout",
    "Optimization",
    "Patch",
    "Plan",
    "Rank",
    "Result",
    "Simulation",
    "Skipped",
    "Step",
    "Verdict",
    "__version__",
    "calibrate",
    "check",
    "compare",
    "fix",
    "optimize",
    "plan",
    "simulate",
]
