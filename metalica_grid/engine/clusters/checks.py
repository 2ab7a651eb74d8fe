"""Making sure that a worker runs the driver's code and sees the driver's folder."""

import os
import platform
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from metalica_grid.core.errors import ClusterError

_LIBRARIES = ("numpy", "scipy", "numba", "tigramite", "causal-learn", "dask", "distributed")


@cache
def versions() -> dict[str, str]:
    """The package is known by its source, as two checkouts can share a version number."""
    source = sha256()
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        source.update(path.read_bytes())
    return {
        "Python": ".".join(platform.python_version_tuple()[:2]),
        "metalica-grid": f"source {source.hexdigest()[:8]}",
        **{library: version(library) for library in _LIBRARIES},
    }


@dataclass(frozen=True)
class Expected:
    versions: dict[str, str]
    token: str  # a file that exists only in the driver's own output folder, and only for this run

    def check(self) -> None:
        """Raise ClusterError if this process is not as the driver expects."""
        host, own = platform.node(), versions()
        if differing := [name for name in self.versions if own[name] != self.versions[name]]:
            listed = "; ".join(f"{n} {own[n]} there, {self.versions[n]} here" for n in differing)
            raise ClusterError(
                f"A worker on {host} runs other versions: {listed}. Start the workers in the same "
                "environment as this command."
            )
        token = Path(self.token)
        if not (token.exists() and os.access(token.parent, os.W_OK)):
            raise ClusterError(
                f"A worker on {host} cannot see or write to {token.parent}. Choose an output "
                "folder on a file system that all nodes share."
            )
