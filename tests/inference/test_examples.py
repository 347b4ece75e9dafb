import doctest
import importlib
import pkgutil
from pathlib import Path

from validphys_simu import inference


def test_examples_in_the_docstrings():
    modules = pkgutil.iter_modules(inference.__path__, f"{inference.__name__}.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_example_in_the_manual():
    page = Path(__file__).parents[2] / "docs" / "inference.md"
    result = doctest.testfile(str(page), module_relative=False)
    assert result.attempted > 0
    assert result.failed == 0
