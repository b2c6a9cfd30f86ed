"""List the lessons and kernels, as they are now, as the originals: python -m tools.digests"""

import json

from halolab.base import digests, material
from halolab.course import files


def today() -> dict[str, str]:
    return {name: digests.of(data) for name, data in files.of_course(material.shipped()).items()}


if __name__ == "__main__":
    material.write_whole(digests.FILE, f"{json.dumps(today(), indent=1)}\n".encode())
