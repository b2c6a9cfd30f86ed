"""Find the fitted numbers of halolab/estimating/h100.py from the development set.

python -m tools.estimates.fit
"""

from dataclasses import asdict, astuple

import numpy as np
from scipy.optimize import least_squares

from halolab.estimating import h100, units, work
from tools.estimates.accuracy import Result, report
from tools.estimates.cases import cases_of, times_of


def count(case):
    counted = work.count(case.load("sim")._prepare(*case.estimate_arguments()))
    for touch in counted.sample.touches:
        touch.array.data = None  # only its size is needed from here on
    return counted


def estimates(works, numbers):
    fitted = h100.Fitted(*numbers)
    return np.array([units.altogether(units.microseconds(w, fitted), w, fitted) for w in works])


def fit(works, measured):
    """Least squares on the logarithms, with little weight on the few that are far off."""
    start = np.array(astuple(h100.FITTED), float)
    return least_squares(
        lambda numbers: np.log(estimates(works, numbers) / measured),
        start,
        bounds=(0, np.inf),
        x_scale=start,
        loss="soft_l1",
        f_scale=0.08,
        ftol=1e-4,
    ).x


if __name__ == "__main__":
    cases, times = cases_of("development"), times_of("development")
    works, measured = list(map(count, cases)), [times[case.name] for case in cases]
    numbers = fit(works, measured)
    print({name: float(f"{n:.3g}") for name, n in asdict(h100.Fitted(*numbers)).items()})
    rows = zip(cases, measured, estimates(works, numbers), strict=True)
    report([Result(case.name, case.problem.name, *us) for case, *us in rows])
