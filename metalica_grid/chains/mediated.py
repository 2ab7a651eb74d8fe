"""What a total effect passes through: the test of joint significance (MacKinnon et al. 2002).

The cause must move the target and the mediator, and the mediator must go with the target, by the
sign that this takes. The last step's estimate is independent of the other two, so those may choose
and weigh its tests.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from metalica_grid.chains.last_steps import Wells, each_effect, from_links
from metalica_grid.core.arrays import Arrays
from metalica_grid.core.schema import Array
from metalica_grid.data.grades import LEVEL
from metalica_grid.data.series import Series
from metalica_grid.effects.arrays import KEY
from metalica_grid.effects.targets import Targets
from metalica_grid.stats.estimates import half_width
from metalica_grid.stats.fdr import gated_q, local_fdr

MEDIATED, RULED_OUT, TOO_FEW, UNTESTED = "mediated", "ruled out", "too few data", "not tested"
_LEAD = 0.2  # the least chance of a lead
_LEAST = 0.2  # of an effect. Noisy readings and feedback can pass for a route that carries less.
_MUCH = 0.5  # of an effect: routes are ruled out if none can carry this much
_ROW = ("row",)
_SHARED = {
    "source": Array(_ROW, "the cause", ""),
    "target": Array(_ROW, "what it changes", ""),
    "via": Array(_ROW, "the mediator", ""),
    "total_effect": Array(_ROW, "the cause's whole effect on the target"),
    "total_q": Array(_ROW, "the false discovery rate of that effect"),
    "q": Array(_ROW, "the false discovery rate of the claim that it passes through the mediator"),
    "share": Array(_ROW, "how much of the total effect the route carries"),
    "share_low": Array(_ROW, "the lower end of its 95% interval"),
    "share_high": Array(_ROW, "the upper end of its 95% interval"),
}
MEDIATED_ARRAYS = _SHARED | {
    "effect_1": Array(_ROW, "the cause's effect on the mediator"),
    "q_1": Array(_ROW, "the false discovery rate of that effect"),
    "effect_2": Array(_ROW, "the target's slope on the mediator"),
    "q_2": Array(_ROW, "the false discovery rate of that slope, among the possible routes"),
    "lag_2": Array(_ROW, "that slope's lag", -1),
    "chance": Array(_ROW, "a cautious estimate of the chance that the whole claim is true"),
    "robustness": Array(_ROW, "the share of both's variation that a hidden cause must explain"),
    "subjects": Array(_ROW, "the subjects under the cause", -1),
}
ROUTE_ARRAYS = {
    **{key: Array(_ROW, "as in the table of effects", "") for key in KEY},
    "answer": Array(_ROW, f"{MEDIATED}, {RULED_OUT}, {TOO_FEW} or {UNTESTED}", ""),
    "mediators": Array(_ROW, "how many were tried", 0),
    **_SHARED,
}


def behind_effects(
    series: Series, layers: list[Targets], totals: pd.DataFrame, links: Arrays
) -> dict[str, Arrays]:
    """Give the routes that are findings or leads, and an answer for each effect that was found."""
    if (found := totals[totals["q"] <= LEVEL]).empty:
        return {}
    effects = list(each_effect(series, layers, found))
    if (inoculum := series.design.inoculum) and inoculum.layer in series.layers:
        wells = Wells(series, layers, inoculum)
        steps = [step for one in effects for step in wells.steps(one)]
    else:
        steps = list(from_links(series, effects, links))
    routes = _rated(_with_shares(_joined(steps, totals)))
    listed = routes[(routes["q"] <= LEVEL) | ((routes["chance"] >= _LEAD) & (routes["p"] <= LEVEL))]
    tables = {
        "mediated": (listed, MEDIATED_ARRAYS),
        "routes": (_answers(found, routes), ROUTE_ARRAYS),
    }
    return {
        name: {key: table[key].to_numpy() for key in arrays}
        for name, (table, arrays) in tables.items()
        if len(table)
    }


def _joined(steps: list[pd.DataFrame], totals: pd.DataFrame) -> pd.DataFrame:
    """Set each last step beside its first step, and beside the total effect."""
    numbers = ["effect", "se", "df", "partial", "lag", "whole", "whole_se", "shown"]
    none = pd.DataFrame(columns=numbers, dtype=float).assign(source="", via="", target="")
    last = pd.concat(steps or [none]).query("via != target and se > 0")
    last = last.rename(columns={key: f"{key}_2" for key in ("effect", "se", "df", "lag")})
    estimates = totals.set_index(["source", "target"])[["effect", "se", "df", "q", "doubt"]]
    first = estimates.add_suffix("_1").assign(layer=totals["layer"].to_numpy())
    whole = estimates.add_prefix("total_").assign(subjects=totals["subjects"].to_numpy())
    first = first.rename_axis(["source", "via"]).reset_index()
    routes = last.merge(first, on=["source", "via"]).merge(
        whole.reset_index(), on=["source", "target"]
    )
    # A mediator that was itself put in or left out must have shown that effect.
    own = estimates.reindex(pd.MultiIndex.from_frame(routes[["via", "target"]]))
    effect, q = own["effect"].to_numpy(), own["q"].to_numpy()
    agrees = np.isnan(q) | ((q <= LEVEL) & (effect * routes["effect_2"] > 0))
    return routes.assign(shown=routes["shown"].astype(bool) & agrees)


def _with_shares(routes: pd.DataFrame) -> pd.DataFrame:
    """The interval is the delta method's, and `robustness` is Cinelli and Hazlett's (2020)."""
    a, b, total = routes["effect_1"], routes["whole"], routes["total_effect"]
    share = a * b / total
    variance = (a**2 + routes["se_1"] ** 2) * routes["whole_se"] ** 2 + (b * routes["se_1"]) ** 2
    se = np.sqrt(variance + (share * routes["total_se"]) ** 2) / total.abs()
    half = half_width(
        se.to_numpy(float), routes[["df_1", "df_2", "total_df"]].min(axis=1).to_numpy(float)
    )
    odds = routes["partial"] ** 2 / (1 - routes["partial"] ** 2)
    robustness = (np.sqrt(odds**2 + 4 * odds) - odds) / 2
    return routes.assign(
        share=share, share_low=share - half, share_high=share + half, robustness=robustness
    )


def _rated(routes: pd.DataFrame) -> pd.DataFrame:
    """The further the cause moves a mediator, the more it can carry and the more it weighs.

    The claim is false if any of its three parts is, so their false shares in a list are added.
    """
    t = np.sign(routes["effect_1"] * routes["total_effect"]) * routes["effect_2"] / routes["se_2"]
    in_one_step = routes["effect_1"] * routes["effect_2"] / routes["total_effect"]
    leans = pd.Series(stdtr(routes["df_2"], -t), routes.index).where(routes["q_1"] <= LEVEL)
    p = leans.where(np.minimum(routes["share"], in_one_step) >= _LEAST, 1.0)
    p = p.where(routes["q_1"] <= LEVEL)
    moved = (routes["effect_1"] / routes["se_1"]).abs().where(p.notna())
    families = moved.groupby([routes["shown"], routes["layer"]])
    weight = (moved / families.transform("mean")).to_numpy(float)
    kinds = [[own for key, own in families.indices.items() if key[0] == shown] for shown in (0, 1)]
    q, doubt = gated_q(p.to_numpy(float), kinds, weight), np.ones(len(p))
    for own in (one[p.notna().to_numpy()[one]] for kind in kinds for one in kind):
        doubt[own] = local_fdr(np.minimum(p.to_numpy()[own] / weight[own], 1))
    sure = (1 - routes["total_doubt"]) * (1 - routes["doubt_1"])
    routes = routes.assign(
        p=p, leans=leans, q_2=np.where(p > 0.5, 1.0, q), chance=sure * (1 - doubt), doubt=1 - sure
    )
    own = routes[routes["shown"] & p.notna()]
    own = own.iloc[np.argsort((own["q_2"] + own["doubt"]).to_numpy(), kind="stable")]
    whole = own["q_2"].cummax() + own["doubt"].expanding().mean()
    routes["q"] = pd.concat([whole, own[["total_q", "q_1"]]], axis=1).max(axis=1).clip(upper=1)
    return routes.sort_values(["q", "p"], kind="stable")


def _answers(found: pd.DataFrame, routes: pd.DataFrame) -> pd.DataFrame:
    """Show each effect with its surest route, or else with the likeliest that is still open."""
    ends = ["source", "target"]
    # Noise in a mediator shrinks its slope, so any that leans the right way may carry much.
    leaning = routes[routes["leans"] < 0.5].sort_values("leans").assign(is_open=True)
    widest = routes.sort_values("share_high", ascending=False)
    widest["is_open"] = ~(widest["share_high"] < _MUCH)
    best = pd.concat([routes[routes["q"] <= LEVEL], leaning, widest]).drop_duplicates(ends)
    table = found[[*KEY, *ends]].assign(total_effect=found["effect"], total_q=found["q"])
    table = table.join(
        best.set_index(ends)[["via", "q", "share", "share_low", "share_high", "is_open"]], ends
    )
    tried = routes.value_counts(ends).reindex(pd.MultiIndex.from_frame(table[ends]), fill_value=0)
    cases = table["q"] <= LEVEL, table["is_open"].eq(False), tried.to_numpy() > 0
    answer = np.select(cases, [MEDIATED, RULED_OUT, TOO_FEW], UNTESTED)
    return table.assign(answer=answer, mediators=tried.to_numpy(), via=table["via"].fillna(""))
