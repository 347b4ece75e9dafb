import html
from types import SimpleNamespace

from validphys_simu.actions.overview import print_theory_caveats


def fit_with(label, tables):
    stored = SimpleNamespace(card=SimpleNamespace(theoryid=200), record={"tables": tables})
    return SimpleNamespace(label=label, stored=stored)


def test_fits_with_the_same_tables_share_one_list():
    official, grids = {"theory 200": ["A", "B"]}, {"grids": ["C"]}
    each = {"one": official, "two": grids, "three": official, "four": {}}
    text = print_theory_caveats([fit_with(*own) for own in each.items()])
    assert html.unescape(text).splitlines() == [
        "The tables of one and three come from:",
        "",
        "- theory 200: A, B",
        "",
        "The tables of two come from:",
        "",
        "- grids: C",
    ]
