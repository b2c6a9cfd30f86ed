"""Recognise the usual mistakes from a wrong output. Each is named only on evidence."""

import itertools

from halolab.checking.diagnosis import foreseen, lookalikes, omissions, places
from halolab.checking.diagnosis.terms import Diagnosis
from halolab.checking.trial import Trial
from halolab.problems.core import Image, Signal
from halolab.problems.layer import Layer

__all__ = ["Diagnosis", "diagnose"]


def diagnose(trial: Trial, owns_launch: bool) -> Diagnosis | None:
    """`trial` has wrong outputs. Advice about the launch is given only to one who owns it."""
    searches = [omissions.find(trial, owns_launch), foreseen.find(trial)]
    if isinstance(trial.problem, Signal | Image | Layer) and trial.problem.is_plain:
        searches += [lookalikes.find(trial), places.find(trial)]
    return next(itertools.chain(*searches), None)
