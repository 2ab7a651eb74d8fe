"""The link test in plain NumPy, for a cohort whose subjects all have the same regular visits.

Read it from the top to learn the method. The package does the same for millions of links, with
gaps and missing layers, and its kernels are tested against this.

A variable is a `[subject, visit]` array, from which time and covariates have been removed.
"""

import numpy as np
from scipy import optimize, special, stats


def changes(variable):
    return variable - variable.mean(axis=1, keepdims=True)


def level(variable):
    return variable.mean(axis=1) - variable.mean()


def past(variable):
    """The changes a visit earlier. Nothing is known at the first."""
    return np.pad(changes(variable[:, :-1]), [(0, 0), (1, 0)])


def same_time(source, target, controls=(), pasts=()):
    """Regress with a random level for each subject, given some variables and the `pasts` of some.

    Each subject has a row for each visit's change, and a last one for its level. A level is worth
    less the more that the target's levels differ beyond its noise (Swamy and Arora 1972).
    """
    subjects, visits = target.shape
    now, before = changes(target).ravel(), past(target).ravel()
    noise = ((now - before * (now @ before) / (before @ before)) ** 2).sum()
    noise /= subjects * (visits - 1)
    worth = np.sqrt(noise / max(level(target).var(ddof=1), noise / visits))

    def rows(variable):
        return np.column_stack([changes(variable), worth * level(variable)])

    given = [*map(rows, controls), *(np.pad(past(one), [(0, 0), (0, 1)]) for one in pasts)]
    return fit(rows(source), rows(source), rows(target), given, given)


def lagged(source, target):
    """Regress on the source's past and the target's own, within subjects alone."""

    def rows(variable):
        return np.pad(changes(variable), [(0, 0), (0, 1)])

    probes = [rows(instrument(one)) for one in (source, target)]
    x, own, y = rows(source[:, :-1]), rows(target[:, :-1]), rows(target[:, 1:])
    return fit(probes[0], x, y, [own], probes[1:])


def instrument(variable):
    """Stand in for a variable's past with a mix of its visits that feedback hardly reaches.

    A subject's mean holds later visits, which the target may have moved (Nickell 1981). The mix is
    the nearest to the plain past that also cancels such effects, however fast they fade.
    """
    subjects, visits = variable.shape

    def centred(table):
        return changes(changes(table).T).T.ravel()

    lead = np.arange(visits) - np.arange(visits - 1)[:, None]
    feedback = np.array(
        [
            centred((lead > 0) * memory ** (lead - 1.0) * np.sqrt(1 - memory**2))
            for memory in (0.2, 0.5, 0.7, 0.85, 0.95)
        ]
    )
    caution = 0.1 * subjects  # a bias counts for more in a larger cohort
    penalty = np.eye(lead.size) + caution * feedback.T @ feedback
    return variable @ np.linalg.solve(penalty, centred(1.0 * (lead == 0))).reshape(lead.shape).T


def fit(probe, source, target, controls, probes):
    """Give the slope of what the controls leave of both ends, and two errors for it.

    A variable that needs no instrument is its own probe.
    """

    def left(variable, removed, against):
        removed, against = (np.reshape(one, (-1, variable.size)).T for one in (removed, against))
        slopes = np.linalg.solve(against.T @ removed, against.T @ variable.ravel())
        return variable - (removed @ slopes).reshape(variable.shape)

    z = left(probe, probes, controls)
    x, y = (left(one, controls, probes) for one in (source, target))
    subjects, visits = len(z), z.shape[1] - 1
    slope = (z * y).sum() / (z * x).sum()

    # The jackknife leaves out each subject in turn, and so allows for any dependence within one.
    others = ~np.eye(subjects, dtype=bool)
    without = np.array([(z * y)[own].sum() / (z * x)[own].sum() for own in others])
    error = np.sqrt((subjects - 1) * np.mean((without - slope) ** 2))

    # Were the rows independent, z·y would vary by this much: as they are paired, or if shuffled.
    noise = ((z * y) ** 2) @ np.append(np.full(visits, visits / (visits - 1)), 1)
    shuffled = (z[:, :-1] ** 2).sum(axis=1) @ (y[:, :-1] ** 2).sum(axis=1) / (visits - 1)
    shuffled += (z[:, -1] ** 2).sum() * (y[:, -1] ** 2).sum() / (subjects - 1)
    return {
        "slope": slope,
        "error": error,
        "model_error": np.sqrt(max(noise.sum(), shuffled)) / (z * x).sum(),
        "n_effective": noise.sum() ** 2 / (noise**2).sum(),  # the subjects that carry the evidence
        "scale": np.sqrt((y**2).sum() / (x**2).sum()),  # the slope of a correlation of 1
    }


def judged(fits, subjects):
    """Turn the fits of one rule's links, a row each, into estimates, p and Benjamini-Hochberg's q.

    A direct link's own q also asks for a least effect, and that no similar source could have it.
    """
    # Each link's design effect is drawn towards the usual one, as in limma (Smyth 2004).
    design_effect, half = (fits["error"] / fits["model_error"]) ** 2, (subjects - 1) / 2
    logs = np.log(design_effect) - special.digamma(half) + np.log(half)
    spread = logs.var(ddof=0) - special.polygamma(1, half)
    prior = (len(fits) - 1) / 2
    if spread > special.polygamma(1, prior):
        prior = optimize.brentq(lambda own: special.polygamma(1, own) - spread, 1e-6, prior)
    usual = np.exp(logs.mean() + special.digamma(prior) - np.log(prior))
    design_effect = ((prior * usual + half * design_effect) / (prior + half)).clip(1)

    se = np.sqrt(design_effect * fits["model_error"] ** 2 + (0.02 * fits["scale"]) ** 2)
    df = (fits["n_effective"] - 1).clip(0) + 2 * prior
    p = 2 * stats.t.sf(abs(fits["slope"]) / se, df)
    low, high = stats.t.interval(0.95, df, fits["slope"], se)
    q = stats.false_discovery_control(p)
    return {"effect": fits["slope"], "se": se, "df": df, "low": low, "high": high, "p": p, "q": q}
