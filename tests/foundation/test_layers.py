import ast
import subprocess
import sys
from pathlib import Path

import pytest

import mmmlu

PACKAGE = Path(mmmlu.__file__).parent

# From the top down. A part imports only from itself and from the lines below its own.
LAYERS = [
    "__init__ __main__",
    "cli",
    "translating importing quality reviewing evaluating reporting exporting overview",
    "todo",
    "translator alignment flagging sampling",
    "models checks",
    "workers",
    "store glossary",
    "benchmarks",
    "formats",
    "text limits hub",
    "items flags languages model_paths progress",
    "package_data",
    "errors garbage hashing statistics version",
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}
HEAVY = {"torch", "transformers", "ctranslate2"}


def imports():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((path, part, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, part, [*node.module.split("."), a.name]) for a in node.names)


def test_imports_point_down():
    upward = [
        f"{path} imports {'.'.join(module)}"
        for path, part, module in imports()
        if module[0] == "mmmlu" and part != "cli" and part not in module[1:2]
        if DEPTH.get("".join(module[1:2]), 0) <= DEPTH[part]
    ]
    assert upward == []


def test_only_models_imports_an_engine():
    assert {part for _, part, module in imports() if module[0] in HEAVY} == {"models"}


@pytest.mark.parametrize(
    "code",
    [
        "from mmmlu.cli import main; main(['--help'])",
        "import mmmlu; [getattr(mmmlu, name) for name in mmmlu.__all__]",
    ],
)
def test_starting_up_loads_no_engine(code):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", code], capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "mmmlu" in loaded
    assert not loaded & (HEAVY | {"datasets", "openai", "ray"})


def test_type_checkers_see_every_export():
    tree = ast.parse((PACKAGE / "__init__.py").read_bytes())
    typed = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}
    assert typed == {*mmmlu.__all__, "__version__"}
