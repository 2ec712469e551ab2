"""What the README and the architecture page promise about the project itself."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["numbers", "engine", "structure", "posterior", "models", "reference", "files", "cli"]


def test_imports_point_one_way():
    for position, layer in enumerate(LAYERS):
        for path in (ROOT / "symbayes" / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("symbayes."):
                    assert node.module.split(".")[1] not in LAYERS[position + 1 :], path


def test_the_readme_example_runs(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    exec(code, {})
    assert "mean" in capsys.readouterr().out
