"""Sphinx settings. Every code cell runs, and an error in one fails the build."""

project = "symbayes"
extensions = ["myst_nb", "sphinx.ext.autodoc"]
exclude_patterns = ["_build", "jupyter_execute"]
html_theme = "furo"
html_title = project
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_timeout = 300
# A shell command that fails writes to standard error, and so fails the build too.
nb_output_stderr = "warn"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
