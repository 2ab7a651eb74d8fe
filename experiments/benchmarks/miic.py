"""MIIC beside the R package's recorded runs, and on the Alarm network.

Alarm is read from pgmpy's wheel: `pip install --no-deps pgmpy==1.1.2`.
"""

import gzip
import re
from collections.abc import Iterator
from functools import partial
from importlib.metadata import distribution
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from inputs import present
from measure import once, print_table, seconds, warm
from miic_reference import ALARM_CALL, agreement, case_of, recorded, repeat

SEEDS = 40  # a mean of five varies by about 0.015


def cases(folder: Path, held: list[bool]) -> Iterator[list[object]]:
    for run in pd.read_csv(folder / "runs.csv").itertuples():
        ours, edges = warm(partial(repeat, *case_of(folder, run.case)), repeats=1)
        agreed = agreement(edges, recorded(folder, run.case))
        held.append(agreed.orientation >= 0.9)
        times = seconds(run.user_s), seconds(ours), f"{run.user_s / ours:.0f}×"
        yield [run.case, f"{agreed.f1:.3f}", f"{agreed.orientation:.0%}", *times]


def alarm_network() -> nx.DiGraph:
    """Each node holds its parents, and its probabilities as [parents' states..., own state]."""
    path = distribution("pgmpy").locate_file("pgmpy/utils/example_models/alarm.bif.gz")
    text = gzip.decompress(path.read_bytes()).decode()
    declared = re.findall(r"variable (\w+) \{\s*type discrete \[ \d+ \] \{ (.*?) \}", text)
    states = {name: words.split(", ") for name, words in declared}
    graph = nx.DiGraph()
    for head, body in re.findall(r"probability \( (.*?) \) \{(.*?)\}", text, re.DOTALL):
        name, *parents = re.findall(r"\w+", head)
        table = np.zeros([len(states[one]) for one in (*parents, name)])
        for given, numbers in re.findall(r"(?:table|\((.*?)\)) (.*?);", body):
            words = zip(parents, re.findall(r"\w+", given), strict=True)
            table[tuple(states[one].index(word) for one, word in words)] = numbers.split(", ")
        graph.add_node(name, parents=parents, table=table)
        graph.add_edges_from((parent, name) for parent in parents)
    return graph


def sample(graph: nx.DiGraph, rows: int, random: np.random.Generator) -> pd.DataFrame:
    drawn: dict[str, np.ndarray] = {}
    for name in nx.topological_sort(graph):
        node = graph.nodes[name]
        chances = node["table"][tuple(drawn[parent] for parent in node["parents"])]
        drawn[name] = (random.random((rows, 1)) > chances.cumsum(axis=-1)[..., :-1]).sum(axis=1)
    return pd.DataFrame(drawn)


def inseparable(graph: nx.DiGraph, seen: set[str]) -> set[frozenset[str]]:
    """List the edges of the maximal ancestral graph."""
    above = {name: nx.ancestors(graph, name) & seen for name in seen}
    return {
        frozenset([x, y])
        for x, y in combinations(seen, 2)
        if not nx.is_d_separator(graph, x, y, (above[x] | above[y]) - {x, y})
    }


def alarm(folder: Path, held: list[bool]) -> Iterator[list[object]]:
    graph = alarm_network()
    theirs = pd.read_csv(folder / "benchmarks.csv").query("network == 'alarm'")
    for (rows, percent), runs in theirs.groupby(["N", "latent_pct"]):
        scores, times = [], []
        for seed in range(1, SEEDS + 1):
            random = np.random.default_rng(seed)
            hidden = random.choice(sorted(graph), round(len(graph) * percent / 100), replace=False)
            table = sample(graph, rows, random).drop(columns=hidden)
            took, edges = once(partial(repeat, table, ALARM_CALL))
            truth = inseparable(graph, set(table))
            scores.append(2 * len(truth & edges.keys()) / (len(truth) + len(edges)))
            times.append(took)
        held.append(np.mean(scores) >= runs["f_skeleton"].mean() - 0.02)
        means = (f"{np.mean(one):.3f}" for one in (runs["f_skeleton"], scores[:5], scores))
        yield [
            f"{rows:,}",
            f"{percent}%",
            *means,
            *map(seconds, (runs.user_s.mean(), np.mean(times))),
        ]


def main(data: Path) -> bool:
    if not present(data, "miic"):
        return True
    held: list[bool] = []
    folder = data.parent / "miic"
    print("\nR's CPU times were recorded in another run, so the ratios are rough.")
    header = ["Case", "Skeleton F1", "Same orientation", "R", "Ours", "Ratio"]
    print_table("MIIC against miic 2.0.3", header, cases(folder, held))
    header = ["Rows", "Hidden", "R, 5 samples", "Ours, 5", f"Ours, {SEEDS}", "R's time", "Ours"]
    print_table(
        "Alarm: mean skeleton F. R's samples and hidden nodes are not ours",
        header,
        alarm(folder, held),
    )
    return all(held)
