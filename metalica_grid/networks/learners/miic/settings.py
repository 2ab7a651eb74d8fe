"""MIIC's settings, for the grid and for single tables."""

from typing import Annotated, Literal

from pydantic import Field

from metalica_grid.core.settings import Settings


class Options(Settings):
    latent: Literal["no", "orientation", "yes"] = "orientation"
    complexity: Literal["nml", "bic"] = "nml"
    propagation: bool = False
    min_odds: Annotated[float, Field(ge=1)] = 1.0
    max_contributors: Annotated[int, Field(ge=1, le=50)] = 8
    shuffles: Annotated[int, Field(ge=1, le=100_000)] = 100
    confidence_cut: Annotated[float, Field(ge=0, le=1)] = 0.0  # 0 cuts nothing
