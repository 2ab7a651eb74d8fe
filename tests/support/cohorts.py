"""Small cohorts and study files for the tests."""

import numpy as np
import xarray as xr
from simple_series import simulate_series

import metalica_grid as mg
from metalica_grid.data.panel import Panel

ODD_NAMES = [
    "</script><script>alert(1)",
    "=1+1",
    'a"b,c',
    "<img src=x>",
    r"$\frac$ & é",
    "x > y",
]


def panel_from(runs):
    """One subject for each array of consecutive visits."""
    subject = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
    return Panel(np.vstack(runs), subject, np.diff(subject, prepend=-1) == 0, subject)


def random_process(rng, variables, visits, subjects=1, density=0.25):
    """Runs of a random stable linear process whose same-time edges go from low to high."""

    def sparse(scale):
        shape = (variables, variables)
        return (rng.random(shape) < density) * rng.uniform(0.5, 1, shape) * scale

    same_time = np.triu(sparse(0.8), 1) * rng.choice([-1, 1], (variables, variables))
    spread = np.linalg.inv(np.eye(variables) - same_time)
    lagged = sparse(0.5) + 0.5 * np.eye(variables)
    lagged *= min(1, 0.85 / np.abs(np.linalg.eigvals(lagged @ spread)).max())
    states = [np.zeros((subjects, variables))]
    for _ in range(visits + 20):
        states.append((states[-1] @ lagged + rng.normal(size=(subjects, variables))) @ spread)
    return list(np.stack(states[-visits:], axis=1))


def random_mask(rng, variables, *, two_way=False, density=0.7):
    allowed = rng.random((2, variables, variables)) < density
    if not two_way:
        order = rng.permutation(variables)
        allowed[0] &= order[:, None] < order
    np.fill_diagonal(allowed[0], False)
    np.fill_diagonal(allowed[1], True)
    return allowed


def dense(edges, variables):
    """A learner's edges as weights by (lag, source, target), NaN where there is none."""
    weights = np.full(2 * variables**2, np.nan)
    weights[edges.position] = edges.weight
    return weights.reshape(2, variables, variables)


def write_study(folder, settings="", *, cohort=None, swaps=0):
    """Write a small simulated cohort and a study file with these settings."""
    folder.mkdir(exist_ok=True)
    (cohort or simulate_series(subjects=6, visits=16, per_layer=4)).write(folder / "series.tsv")
    study = folder / "study.toml"
    study.write_text(
        f'evidence.swaps = {swaps}\n[series]\nunaligned = "series.tsv"\n{settings}\n',
        encoding="utf-8",
    )
    return study


def raw_study(cohort, **sections):
    """A study of a simulated cohort's tables."""
    samples = {"file": cohort.samples, "subject": "subject", "time": "day"}
    layers = {name: {"file": table} for name, table in cohort.layers.items()}
    return mg.load_study(
        {"samples": samples, "layers": layers, "evidence": {"swaps": 0}} | sections
    )


def loaded(results):
    """The cube's arrays in memory, by method."""
    return {node.path[1:]: node.to_dataset().load() for node in results.cube.descendants}


def assert_same_cube(first, second):
    first, second = loaded(first), loaded(second)
    assert list(first) == list(second)
    for method, node in first.items():
        xr.testing.assert_identical(node, second[method])


def answers(results):
    """All that results can say, as text."""
    tables = {name: getattr(results, one.query)().to_csv() for name, one in results.tables.items()}
    values = results.series["value"].values.tobytes()
    return tables | {"verdict": str(results.verdict), "series": values}
