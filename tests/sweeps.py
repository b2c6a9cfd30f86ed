"""The marker `sweep(keep=...)`: `course.py test` keeps a few of a test's cases, and the rest are slow.

A number keeps that many, evenly spread. A parameter's name keeps one for each of its values.
"""

from collections import defaultdict

import pytest


def spread(cases, count):
    count = min(count, len(cases))
    return [cases[(2 * part + 1) * len(cases) // (2 * count)] for part in range(count)]


def sample(cases, rule):
    if isinstance(rule, int):
        return spread(cases, rule)
    alike = defaultdict(list)
    for case in cases:
        alike[case.callspec.params[rule]].append(case)
    return [case for group in alike.values() for case in spread(group, 1)]


def mark(items):
    """Cases for a GPU all stay: they are quick there, and skipped elsewhere."""
    tests = defaultdict(list)
    for item in items:
        marks = {each.name: each for each in item.iter_markers()}
        if "sweep" in marks and not marks.keys() & {"gpu", "slow"}:
            tests[item.function, marks["sweep"].kwargs["keep"]].append(item)
    for (_, keep), cases in tests.items():
        for case in set(cases) - set(sample(cases, keep)):
            case.add_marker(pytest.mark.slow)
