"""Fill numba's cache once. The tests' many processes would otherwise each compile it all."""

import metalica_grid as mg
from metalica_grid.cli.text import plan_text

cohort = mg.simulate(subjects=12, taxa=6, genes=5, metabolites=5, chains=1, confounders=0)
methods = {"dbn": {}, "tsgfci": {}, "pcmci": {"ci_test": ["parcorr", "gpdc", "cmiknn"]}, "miic": {}}
plan_text(mg.plan(mg.load_study(cohort.study() | {"methods": methods})))  # which times each one
