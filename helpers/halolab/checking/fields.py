"""Read the fields of a specification, so that each mistake is reported with its file and field."""

import ast
import difflib
import inspect
import math
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import MISSING
from numbers import Real
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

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


class Field(NamedTuple):
    convert: Callable[[Any], Any]  # it raises for a value that is not allowed
    default: Any = MISSING


def read(
    file: Path, given: Mapping[str, Any], known: Mapping[str, Field], prefix: str = ""
) -> SimpleNamespace:
    """The value of each field. A default of None is not converted."""
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"The fields are {', '.join(known)}."
            raise SpecificationError(f"{file}: there is no field {prefix}{name}. {hint}")
    values = {}
    for name, (convert, default) in known.items():
        if (value := given.get(name, default)) is MISSING:
            raise SpecificationError(f"{file}: the field {prefix}{name} is missing.")
        with blaming(file, prefix + name):
            values[name] = None if value is default is None else convert(value)
    return SimpleNamespace(**values)


def require(condition: object, what: str, value: Any) -> Any:
    if not condition:
        raise HalolabError(f"It must be {what}, not {_short(value)}.")
    return value


def _short(value: object) -> str:
    text = "a function" if inspect.isfunction(value) else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def number(most: float = math.inf) -> Callable[[Any], float]:
    def is_allowed(value: Any) -> bool:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        return is_number and math.isfinite(value) and 0 <= value <= most

    limits = "of 0 or more" if most == math.inf else f"from 0 to {most:g}"
    return lambda value: float(require(is_allowed(value), f"a number {limits}", value))


def function(example: str) -> Callable[[Any], Any]:
    return lambda value: require(callable(value), f"a function, such as {example}", value)


def instance(kind: Any, what: str) -> Callable[[Any], Any]:
    return lambda value: require(isinstance(value, kind), what, value)
