"""Sliders that redraw a picture. It is an ordinary output, so the notebook saves it."""

import html
from collections.abc import Callable, Sequence
from typing import Any

from halolab.display.listings import panel
from halolab.display.picture import Picture
from halolab.errors import HalolabError

_WIDGET = "application/vnd.jupyter.widget-view+json"


def explore(draw: Callable[..., Picture], **settings: Sequence[Any]) -> None:
    """Show draw(**settings) with a slider for each setting. Each starts at its first value."""
    import ipywidgets
    from IPython.display import display

    sliders = {
        name: ipywidgets.SelectionSlider(
            options=[(str(value), value) for value in sorted(values)],
            value=values[0],
            description=name,
            continuous_update=False,
        )
        for name, values in settings.items()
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
    display({_WIDGET: box._repr_mimebundle_()[_WIDGET]}, raw=True)
    shown = display(current(compact=True), display_id=True)
    for slider in sliders.values():
        slider.observe(lambda change: shown.update(current(compact=False)), "value")
