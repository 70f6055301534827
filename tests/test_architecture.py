"""What docs/developing/architecture.md says of the code. The order of the packages is import-linter's to check."""

import pkgutil
import re

import grimp
import networkx as nx
import pytest

from tests.needs import ROOT
from tests.source import PACKAGES

PAGE = (ROOT / "docs" / "developing" / "architecture.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_no_files_import_each_other_in_a_cycle():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = nx.DiGraph(
        (each, other) for each in graph.modules for other in graph.find_modules_directly_imported_by(each)
    )
    assert len(imports) > 400
    assert [files for files in nx.strongly_connected_components(imports) if len(files) > 1] == []


def test_the_functions_and_files_that_the_page_names_exist():
    start = "|".join([*PACKAGES, "templates", "tests"])
    functions = re.findall(rf"`((?:{start})(?:\.\w+){{2,}})`", PAGE)
    assert len(functions) > 10 and all(callable(pkgutil.resolve_name(name)) for name in functions)
    assert [path for path in re.findall(rf"`((?:{start})/[\w./]+)`", PAGE) if not (ROOT / path).exists()] == []
