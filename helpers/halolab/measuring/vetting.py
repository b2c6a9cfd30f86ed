"""Try a plan at a small size on the simulator, before anything is said about its time."""

from halolab.convolution.plans import Plan
from halolab.errors import HalolabError

_WHY = (
    "A plan is tried on a small problem before it is timed, so its launch function must take its "
    "sizes from its arguments."
)


def vet(plans: list[Plan], gpu_follows: bool) -> None:
    """A GPU will check the values itself, but must be spared a kernel that crashes or hangs."""
    for plan in plans:
        _vet(plan, gpu_follows)


def _vet(plan: Plan, gpu_follows: bool) -> None:
    small = plan.on(plan.problem.smaller())
    why = "" if small.problem == plan.problem or plan.named_file else f"\n{_WHY}"
    try:
        findings = small.sanitize()
        if not (findings or gpu_follows):
            small.verify("sim")
    except HalolabError as error:
        if gpu_follows:  # it may use what only a GPU has
            return
        raise HalolabError(f"{error}{why}") from None
    if findings:
        fault = f"{findings[0]!r}{why}"
        raise HalolabError(f"{plan.file} is not timed: on {small.problem} it has a fault.\n{fault}")
