"""Sphinx's settings. Build the manual with `sphinx-build -W docs build/site`."""

from importlib.metadata import version as installed_version

from sphinx.util.typing import stringify_annotation

project = "metalica-grid"
author = copyright = "The metalica-grid developers"
release = installed_version(project)

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_sourcelink = False

myst_heading_anchors = 3  # so that links to headings work as they do on GitHub
smartquotes_action = "D"  # dashes only, since readers copy quoted values

templates_path = ["_templates"]
exclude_patterns = templates_path
default_role = "literal"  # docstrings mark code with single backticks
autodoc_typehints = "none"  # docstrings give the types in words
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False  # which would repeat a description that parameters share
napoleon_use_rtype = False
# On macOS, these pages would overwrite those of the functions `plan` and `status`.
autosummary_filename_map = {
    f"metalica_grid.{name}": f"metalica_grid.{name}-class" for name in ("Plan", "Status")
}


def signature(app, kind, name, documented, options, arguments, returned):
    """Name what a function returns. Users get every class from one, so it shows no arguments."""
    if kind == "class":
        return "", None
    returned = getattr(documented, "__annotations__", {}).get("return")
    return arguments, returned and stringify_annotation(returned, "smart")


def setup(app):
    app.connect("autodoc-process-signature", signature)
