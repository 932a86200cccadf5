"""Makes the network that an architecture names."""

from pkgutil import resolve_name

from dpcnn.model.architecture import NETWORKS, Architecture, OutsideArchitecture
from dpcnn.model.frozen import FrozenInputs
from dpcnn.model.network import Network
from dpcnn.model.outside import NetworkClass, OutsideNetwork


def build_network(
    architecture: Architecture | OutsideArchitecture,
    labels: int,
    frozen: FrozenInputs,
    outside_class: NetworkClass | None = None,
) -> Network:
    """Its weights are still to be initialised or loaded."""
    if isinstance(architecture, OutsideArchitecture):
        assert outside_class is not None
        return OutsideNetwork(architecture, labels, outside_class)
    return resolve_name(NETWORKS[architecture.name])(architecture, labels, frozen)
