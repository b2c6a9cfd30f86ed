"""Where data passes between a program's host and its device: in copies, and in shared pages."""

from halolab.simulator.values import Array


class Boundary:
    """Lets everything through. Marking puts others here, to learn which side did the work."""

    def to_device(self, address: int, data: Array) -> Array:
        """The bytes that the device gets, for those that the host has at this address."""
        return data

    def to_host(self, address: int, data: Array) -> Array:
        """The bytes that are put at this address of the host, for those that the device gives."""
        return data
