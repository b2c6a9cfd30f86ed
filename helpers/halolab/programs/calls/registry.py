"""Which function serves which call."""

from collections.abc import Callable

Handler = Callable[..., int | None]  # None stands for cudaSuccess
HANDLERS: dict[str, Handler] = {}
SURVIVE_FAULTS: set[str] = set()  # the calls that still work after a kernel has crashed


def serves(*names: str, after_faults: bool = False) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        SURVIVE_FAULTS.update(names if after_faults else ())
        return handler

    return register
