import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOP_LEVEL = ("analyzers", "ground_truth", "scenarios", "simulator")


def test_the_package_list_is_complete():
    found = {
        ".".join(("tracetruth",) * (top != "tracetruth") + path.parent.relative_to(ROOT).parts)
        for top in ("tracetruth", *TOP_LEVEL)
        for path in (ROOT / top).rglob("*.py")
    }
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert listed == sorted(found)


def test_help_imports_no_heavy_library():
    code = (
        "import sys; from tracetruth.cli.app import main\n"
        "try: main(['--help'])\n"
        "except SystemExit: print(sorted({'numpy', 'pandas', 'numba', 'pydantic', 'matplotlib'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines()[-1] == "[]"
