"""A study file in the making: settings by their dotted keys, and its commented text."""

import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import LayerTable, SamplesTable

Key = tuple[str, ...]

_COMMENTS = {
    "time": "numbers, dates, or labels such as Week 4",
    "covariates": "columns whose effects are removed, such as batches or age",
    "group": "each subject's group; links are compared between groups",
    "cluster": "subjects that are not independent, such as those of one cage",
    "treatments": "a column that says what was given, and its control value",
    "outcomes": "measured on the host; links and chains may end there",
    "load": "qPCR or cell counts, which make the values absolute",
    "spike_in": "added in equal amounts: they give the loads, and are no features",
    "inoculum": "a subject's first sample says which species were put in",
    "letter": "give it rules under [constraints.NAME]",
    "id": "the sheet's column with these sample IDs",
    "values": '"relative", "absolute", or "transformed" if they are already logs',
    "min_prevalence": "the share of visits at which a feature must be present",
    "keep": "features to test, and to put in the networks, in any case",
    "recipe": '"observed", or "paper", which smooths and aligns, and so invents evidence',
    "max_parents": "a list is swept; there are also [methods.tsgfci] and [methods.pcmci]",
}
_EXAMPLES = {
    "samples": 'select.diagnosis = ["CD"]  # use only these samples',
    "preprocess": "step = 7  # the gap that makes a lagged pair; by default each layer's usual one",
    "evidence": 'constraint = "augmented"  # the links to test; by default those of "skeleton"',
}
_TEXT_KEYS = {
    "subject",
    "time",
    "spike_in",
    "covariates",
    "outcomes",
    "load",
    "replicates",
    "keep",
    "ignore",
    "columns",
    "non_detects",
    "reference",
    "control",
} | {
    name
    for table in (SamplesTable, LayerTable)
    for name, field in table.model_fields.items()
    if field.annotation in (str, str | None)
}


def parse_key(dotted: str) -> Key:
    """Split a key at its points. A part with one of its own goes in double quotes."""
    parts = re.findall(r'"([^"]+)"|([^."]+)', dotted.strip())
    key = tuple(quoted or bare for quoted, bare in parts)
    if len(key) <= _section_depth(key) or (len(key) == 1 and key != ("seed",)):
        raise InputError(f"'{dotted}' names no setting. Write it like layers.taxa.values.")
    return key


def parse_setting(argument: str) -> tuple[str, Any]:
    """Read KEY=VALUE as it is typed in a shell, which removes the quotes around text."""
    dotted, found, text = (part.strip() for part in argument.partition("="))
    if not (found and dotted and text):
        raise InputError(
            f"'{argument}' is not KEY=VALUE. Write it like layers.taxa.values=absolute."
        )
    is_text = parse_key(dotted)[-1] in _TEXT_KEYS

    def value(text: str) -> Any:
        try:
            typed = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            is_list = text[:1] + text[-1:] == "[]"
            return [value(one.strip()) for one in text[1:-1].split(",")] if is_list else text
        if isinstance(typed, list):
            return list(map(str, typed)) if is_text else typed
        return (
            typed
            if isinstance(typed, (str, dict) if is_text else (str, int, float, dict))
            else text
        )

    return dotted, value(text)


def study_text(settings: Mapping[Key, Any]) -> str:
    order: list[Key] = [(), ("samples",), *(key[:2] for key in settings if key[0] == "layers")]
    sections: dict[Key, list[str]] = {one: [] for one in [*order, ("preprocess",), ("evidence",)]}
    for key, value in settings.items():
        depth = _section_depth(key)
        comment = f"  # {_COMMENTS[key[depth]]}" if key[depth] in _COMMENTS else ""
        line = f"{_dotted(key[depth:])} = {_value(value)}{comment}"
        sections.setdefault(key[:depth], []).append(line)
    lines = ["# Check the columns below, then: metalica-grid run THIS_FILE --out results"]
    for section, own in sections.items():
        name = _dotted(section)
        lines += ["", f"[{name}]", *own] if name else own
        lines += [f"# {_EXAMPLES[name]}"] if name in _EXAMPLES else []
    return "\n".join([*lines, ""])


def _section_depth(key: Key) -> int:
    return 0 if len(key) < 2 else 2 if key[0] in ("layers", "methods", "constraints") else 1


def _dotted(key: Key) -> str:
    parts = (part if re.fullmatch(r"[\w-]+", part, re.ASCII) else _value(part) for part in key)
    return ".".join(parts)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_dotted((k,))} = {_value(v)}" for k, v in value.items()) + " }"
    if isinstance(value, float):
        return repr(float(value))
    return json.dumps(value, ensure_ascii=False, default=str)
