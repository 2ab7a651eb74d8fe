"""Querying what a study's events and groups show."""

from typing import Any

import pandas as pd

from metalica_grid.results.findings import FindingQueries


class DesignQueries(FindingQueries):
    def events(
        self, *, variable: Any = None, max_q: float | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """List each event's total effect on each feature, with the strongest evidence first.

        Parameters
        ----------
        variable : str or list of str, optional
            Keep the rows of these events or features. Names and labels match in any case.
        max_q : float, optional
            Keep the rows whose q is at most this.
        top : int, optional
            Keep only this many of the best rows.

        Returns
        -------
        pandas.DataFrame
            As in events.csv. It has no rows if the study has no events.

        Examples
        --------
        >>> moved = results.events(max_q=0.1)
        """
        frame = self._tested().events.rename(columns={"event": "source"})
        return self._filtered(frame, variable, max_q, top).rename(columns={"source": "event"})

    def differences(
        self, *, variable: Any = None, max_q: float | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """List how each link differs between each pair of groups, strongest evidence first.

        Parameters
        ----------
        variable : str or list of str, optional
            Keep the rows that involve any of these variables, by name or label, ignoring case.
        max_q : float, optional
            Keep the rows whose q is at most this.
        top : int, optional
            Keep only this many of the best rows.

        Returns
        -------
        pandas.DataFrame
            As in differences.csv, with each group's effect. It has no rows if the study has no
            groups.

        Examples
        --------
        >>> differing = results.differences(max_q=0.1)
        """
        return self._filtered(self._tested().differences, variable, max_q, top)
