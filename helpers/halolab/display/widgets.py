"""Sliders that redraw a picture. It is an ordinary output, so the notebook saves it."""

import html
from collections.abc import Callable, Sequence
from typing import Any

from halolab.display.kinds import kind_of
from halolab.display.listings import panel
from halolab.display.picture import Picture
from halolab.errors import HalolabError

_WIDGET = "application/vnd.jupyter.widget-view+json"


def _choices(name: str, values: Any) -> list[Any]:
    try:
        values[0]
        return sorted(values)
    except (TypeError, LookupError):
        raise HalolabError(
            f"{name} needs a list of values that can be sorted, such as [2, 1, 3], not {values!r}."
        ) from None


def explore(draw: Callable[..., Picture], **settings: Sequence[Any]) -> None:
    """Show draw(**settings) with a slider for each setting. Each starts at its first value."""
    import ipywidgets
    from IPython.display import display

    if not callable(draw):
        raise HalolabError(f"draw.explore needs a function, and was given {kind_of(draw)}.")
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

    def current(compact: bool) -> object:
        try:
            picture = draw(**{name: slider.value for name, slider in sliders.items()})
        except HalolabError as error:
            return panel("These settings do not work", [html.escape(str(error))], str(error))
        if isinstance(picture, Picture):
            picture.compact = compact
        return picture

    box = ipywidgets.HBox(list(sliders.values()), layout={"flex_flow": "row wrap"})
    # The view alone, with no text beside it: the same message in ipywidgets 7 and 8.
    view = {"version_major": 2, "version_minor": 0, "model_id": box.model_id}
    display({_WIDGET: view}, raw=True)
    shown = display(current(compact=True), display_id=True)
    for slider in sliders.values():
        slider.observe(lambda change: shown.update(current(compact=False)), "value")
