"""The examples and the lists of keys in the manual, against the parsers."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from validphys_simu.kfactors import DatasetFactors, formats
from validphys_simu.parameters import Parameter
from validphys_simu.runcard import read_fit_card, schema

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("example", examples("runcard.md", "yaml"), ids=lambda text: text[:20])
def test_runcard_examples_are_valid(write, example):
    assert read_fit_card(write(example)).keys() == yaml.safe_load(example).keys()


def test_every_key_of_ours_is_in_the_manual():
    manual = (DOCS / "runcard.md").read_text() + (DOCS / "simunet.md").read_text()
    keys = [*schema.SIMU_KEYS, *schema.SIMU_DATASET_KEYS, *Parameter.__dataclass_fields__]
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_the_kfactor_examples_give_the_stated_values(write, tmp_path):
    write(examples("kfactors.md", "yaml")[0], "SIMU_TOY.yaml")
    toy = DatasetFactors("TOY", tmp_path, 2)
    point = [Parameter("a", {"OA": 1}, fixed=0.5), Parameter("b", {"OB": 1}, fixed=1)]
    assert toy.injection("EFT_LO", point) == pytest.approx([1.2, 1.15])
    assert toy.injection("EFT_LO", point, order=2) == pytest.approx([1.26, 1.16])
    ratios = formats.read_cfactor(write(examples("kfactors.md", "text")[0], "CF_W_TOY.dat"))
    np.testing.assert_allclose(ratios, [-4, 10])
