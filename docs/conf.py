"""Sphinx's settings. Build the manual with `sphinx-build -W docs build/site`."""

from importlib.metadata import version as installed_version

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


def without_constructors(app, kind, *details):
    """Users get every class from a function, so its arguments would only distract."""
    return ("", None) if kind == "class" else None


def setup(app):
    app.connect("autodoc-process-signature", without_constructors)
