"""Read the fields of a specification, so that each mistake is reported with its file and field."""

import ast
import difflib
import inspect
import math
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from numbers import Real
from pathlib import Path
from typing import Any

from halolab.base.errors import HalolabError


class SpecificationError(HalolabError):
    """A mistake of whoever set the exercise. It never becomes a verdict on a student."""


def describe(error: Exception) -> str:
    if isinstance(error, HalolabError):
        return str(error)
    return f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}"


@contextmanager
def blaming(file: Path, field: str, case: object = None) -> Iterator[None]:
    """Whatever goes wrong inside is a mistake in that field."""
    try:
        yield
    except SpecificationError:
        raise
    except Exception as error:
        where = "" if case is None else f" on {case}"
        raise SpecificationError(f"{file}, field {field}{where}: {describe(error)}") from None


def while_running(file: Path, text: str, error: Exception) -> SpecificationError:
    """For an error in the file's own code: its line, and the field that the line belongs to."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(file)]
    line = lines[0] if lines else getattr(error, "lineno", None)
    place = "".join(
        f", {part}" for part in (line and f"line {line}", _field_at(text, line)) if part
    )
    return SpecificationError(f"{file}{place}: {describe(error)}")


def _field_at(text: str, line: int | None) -> str:
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Specification"):
                for field in node.keywords:
                    if line in range(field.lineno, (field.end_lineno or 0) + 1):
                        return f"field {field.arg}"
    return ""


def require_names(
    file: Path,
    given: Mapping[str, Any],
    required: Collection[str],
    optional: Collection[str],
    prefix: str = "",
) -> None:
    known = [*required, *optional]
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"The fields are {', '.join(known)}."
            raise SpecificationError(f"{file}: there is no field {prefix}{name}. {hint}")
    for name in required:
        if name not in given:
            raise SpecificationError(f"{file}: the field {prefix}{name} is missing.")


def require(condition: object, what: str, value: object) -> None:
    if not condition:
        raise HalolabError(f"It must be {what}, not {_short(value)}.")


def _short(value: object) -> str:
    text = "a function" if inspect.isfunction(value) else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def number(value: Any, least: float = 0, most: float = math.inf) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    limits = f"of {least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
    require(is_number and least <= value <= most, f"a number {limits}", value)
    return float(value)


def function(value: Any, example: str) -> Callable[..., Any]:
    require(callable(value), f"a function, such as {example}", value)
    return value
