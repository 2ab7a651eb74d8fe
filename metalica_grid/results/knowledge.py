"""Querying what stratified tables measured, and what knowledge adds to the links."""

from typing import Any

import pandas as pd

from metalica_grid.core.arguments import check_limits
from metalica_grid.data.schema import MEASURED_ARRAYS, MECHANISM_ARRAYS
from metalica_grid.results.design import DesignQueries


class KnowledgeQueries(DesignQueries):
    def measured(self) -> pd.DataFrame:
        """List which taxa carry which genes according to the stratified tables, unfiltered.

        Returns
        -------
        pandas.DataFrame
            As in measured.csv. It has no rows if no table is stratified.

        Examples
        --------
        >>> len(results.measured())
        0
        """
        return self._tested().table("measured", MEASURED_ARRAYS)

    def mechanisms(self, *, variable: Any = None, top: int | None = None) -> pd.DataFrame:
        """List the cross-feeding leads, best first, and the genes behind links to compounds.

        Parameters
        ----------
        variable : str or list of str, optional
            Keep the rows that involve any of these variables, by name or label, ignoring case.
        top : int, optional
            Keep only this many of the best rows.

        Returns
        -------
        pandas.DataFrame
            As in mechanisms.csv. It has no rows if the study has no `[knowledge]`.

        Examples
        --------
        >>> len(results.mechanisms(top=10))
        0
        """
        check_limits(top)
        frame = self._tested().table("mechanisms", MECHANISM_ARRAYS)
        if (variables := self._optional(variable)) is not None:
            frame = frame[
                frame[["source", "via", "target"]].isin(self.axes.names[variables]).any(axis=1)
            ]
        return frame[:top].reset_index(drop=True)
