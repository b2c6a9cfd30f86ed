"""What `halolab exec --profile` prints."""

from dataclasses import dataclass, field

from halolab.base.errors import HalolabError
from halolab.programs.results import ProgramLaunch
from halolab.programs.translation import Site
from halolab.runtime.launch import Launch

_MOST_SHAPES = 3  # of one kernel on one line


@dataclass
class _Group:
    first: dict[object, list[str]] = field(default_factory=dict)  # its report, by shape
    launches: int = 0


class Summary:
    """Counts the first launch of each kernel from each line, for each of its first few shapes."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, Site], _Group] = {}

    def add(self, launch: Launch, site: Site) -> None:
        group = self._groups.setdefault((launch.entry.name, site), _Group())
        group.launches += 1
        shape = launch.grid, launch.block, launch.shared_mem
        if shape not in group.first and len(group.first) < _MOST_SHAPES:
            made = ProgramLaunch(launch, site)
            lines = [f"Launch {group.launches:,}: grid {launch.grid}, block {launch.block}"]
            try:
                lines += [repr(made.profile()), repr(made.occupancy()), repr(made.estimate())]
            except HalolabError:
                lines.append("It has a fault, so it is not counted.")
            group.first[shape] = lines

    def __str__(self) -> str:
        lines = []
        for (kernel, site), group in self._groups.items():
            times = "once" if group.launches == 1 else f"{group.launches:,} times"
            lines += ["", f"== {site.location}: {kernel}, launched {times}"]
            lines += [line for report in group.first.values() for line in report]
        return "\n".join(lines) or "No kernel ran, so there is nothing to profile."
