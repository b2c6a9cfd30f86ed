"""Exercises in which the kernel is given, and the learner writes its launch in plain CuPy.

The answer is Python, which the grader never runs, so these are marked in the notebook only.
"""

from halolab.exercises.launch_exercises.judge import LaunchVerdict, mark
from halolab.exercises.launch_exercises.tasks import EXERCISES

__all__ = ["EXERCISES", "LaunchVerdict", "mark"]
