"""Sphinx settings. Every code cell runs, and an error in one fails the build."""

import os
from pathlib import Path

# This profile makes a failing shell command an error too.
os.environ["IPYTHONDIR"] = str(Path(__file__).parent / "_build" / "ipython")
profile = Path(os.environ["IPYTHONDIR"]) / "profile_default"
profile.mkdir(parents=True, exist_ok=True)
(profile / "ipython_config.py").write_text("c.InteractiveShell.system_raise_on_error = True\n")

project = "symbayes"
extensions = ["myst_nb", "sphinx.ext.autodoc"]
exclude_patterns = ["_build", "jupyter_execute"]
html_theme = "sphinx_book_theme"
html_title = project
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_timeout = 300
autodoc_member_order = "bysource"
autodoc_typehints = "none"
