"""Goals that are worked at until the host's own checks pass."""

from ..workflow import Evidence
from .attempts import Attempt, Strategy
from .objective import Objective, ObjectiveResult

__all__ = ["Attempt", "Evidence", "Objective", "ObjectiveResult", "Strategy"]
