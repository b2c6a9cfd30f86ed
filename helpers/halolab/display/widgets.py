"""Sliders that redraw a picture.

JupyterLab forgets which output a cell may update when its tab is reloaded. So there the picture
that moves is part of the widget. Widgets are not saved, so a still picture follows as an ordinary
output, which the widget hides for as long as it is shown itself.
"""

import html
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from halolab.base.errors import HalolabError
from halolab.display.folding import as_html
from halolab.display.kinds import kind_of
from halolab.display.listings import panel
from halolab.display.picture import Picture

WIDGET = "application/vnd.jupyter.widget-view+json"
_RUN_AGAIN = "Run the lesson's first cell and then this one to get its controls back."
# JupyterLab marks a widget whose kernel has gone. Its sliders then give way to the still picture.
_STYLE = """<style>
.halolab-explore.jupyter-widgets-disconnected { display: none }
.halolab-explore .widget-html-content { line-height: normal; min-width: 0 }
.jp-OutputArea-child:has(.halolab-explore:not(.jupyter-widgets-disconnected))
  + .jp-OutputArea-child { display: none }
</style>"""


def _choices(name: str, values: Any) -> list[Any]:
    try:
        values[0]
        return sorted(values)
    except (TypeError, LookupError):
        raise HalolabError(
            f"{name} needs a list of values that can be sorted, such as [2, 1, 3], not {values!r}."
        ) from None


def _failure(error: BaseException) -> object:
    message = str(error) if isinstance(error, HalolabError) else repr(error)
    return panel("These settings do not work", [html.escape(message)], message, wrap=True)


def _as_of_now(draw: Callable[..., object], live: dict[str, Any]) -> Callable[..., object]:
    """`draw`, with it and every other function of a namespace reading a copy of that namespace."""
    kept: dict[str, Any] = {}

    def moved(value: Any) -> Any:
        if isinstance(value, partial):
            return partial(moved(value.func), *map(moved, value.args), **value.keywords)
        if isinstance(value, MethodType):
            return MethodType(moved(value.__func__), value.__self__)
        if not isinstance(value, FunctionType) or value.__globals__ is not live:
            return value
        twin = FunctionType(value.__code__, kept, None, value.__defaults__, value.__closure__)
        twin.__kwdefaults__, twin.__dict__ = value.__kwdefaults__, value.__dict__
        return twin

    kept.update({name: moved(value) for name, value in live.items()})
    return moved(draw)


def explore(draw: Callable[..., object], **settings: Sequence[Any]) -> None:
    """Show draw(**settings) with a slider for each setting. Each starts at its first value.

    `draw` goes on seeing the notebook's variables as they are now, whatever later cells assign.
    """
    import ipywidgets

    if not callable(draw):
        raise HalolabError(f"draw.explore needs a function, and was given {kind_of(draw)}.")
    draw = _as_of_now(draw, sys._getframe(1).f_globals)
    choices = {name: _choices(name, values) for name, values in settings.items()}
    sliders = {
        name: ipywidgets.SelectionSlider(
            options=[(str(value), value) for value in values],
            value=settings[name][0],
            description=name,
            continuous_update=False,
        )
        for name, values in choices.items()
    }

    def current() -> object:
        return draw(**{name: slider.value for name, slider in sliders.items()})

    def redraw(_: object) -> None:
        try:
            shown = current()
            if isinstance(shown, Picture):
                shown.compact = False
            show(shown)
        except (Exception, KeyboardInterrupt) as error:  # or the old picture would stay
            show(_failure(error))

    try:
        first = current()
    except HalolabError as error:
        first = _failure(error)
    row = ipywidgets.HBox(list(sliders.values()), layout={"flex_flow": "row wrap"})
    show = _inside_a_widget(row, first) if _is_jupyterlab() else _as_an_output(row, first)
    for slider in sliders.values():
        slider.observe(redraw, "value")


def _is_jupyterlab() -> bool:
    """Other front ends, such as Colab and editors, would show the still picture as well."""
    return "JPY_SESSION_NAME" in os.environ and "google.colab" not in sys.modules


def _as_an_output(widget: Any, first: object) -> Callable[[object], None]:
    """Show a widget and a picture below it. Returns a function that replaces the picture."""
    from IPython.display import display

    # The same message in ipywidgets 7 and 8. A notebook that is not trusted shows only its HTML.
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    display({WIDGET: view, "text/html": _RUN_AGAIN}, raw=True)
    return display(first, display_id=True).update


def _inside_a_widget(row: Any, first: object) -> Callable[[object], None]:
    import ipywidgets

    def show(picture: object) -> None:
        moving.value = _STYLE + as_html(picture)

    moving = ipywidgets.HTML()
    show(first)
    box = ipywidgets.VBox([row, moving])
    box.add_class("halolab-explore")
    _as_an_output(box, first)
    return show
