"""What results show of themselves in a notebook."""

from html import escape

from metalica_grid.analysis.rates import LEVEL
from metalica_grid.results.results import Results

_COLUMNS = ["source", "via", "target", "q", "signs", "lag", "effect", "score"]


def notebook_html(results: Results) -> str:
    verdict = results.verdict
    if verdict.state == "chains":
        table = results.chains(max_q=LEVEL, top=5).filter(_COLUMNS)
    elif verdict.state == "links" and results.evidence:
        table = results.links(omics=results.evidence.headline, max_q=LEVEL, top=5).filter(_COLUMNS)
    else:
        table = results.experiments().value_counts(["method", "status"], sort=False).reset_index()
    lines = [
        f"<b>{escape(verdict.headline)}</b>",
        *map(escape, verdict.notes),
        escape(repr(results)[1:-1]),
    ]
    shown = table.to_html(index=False, float_format="{:.2g}".format)
    return "".join(f"<p>{line}</p>" for line in lines) + str(shown)
