"""Occupancy and estimated time, with no GPU. docs/estimates.md explains the model."""

from halolab.estimating.estimate import Estimate, depends_on_data, estimate_launch, total
from halolab.estimating.occupancy import Occupancy, occupancy_of

__all__ = ["Estimate", "Occupancy", "depends_on_data", "estimate_launch", "occupancy_of", "total"]
