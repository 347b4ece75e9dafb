"""Small runcards on the built-in theory, with DIS, ratio and hadronic data."""

import yaml
from validphys.utils import yaml_safe

from n3fit_simu.cli import find_card

DRELL_YAN = "ATLAS_Z0_8TEV_HIMASS_M-Y"


def small_card(folder, name="small", network=(), **keys):
    """The quickstart on 500 points. `network` updates its `parameters`; None removes a key."""
    card = yaml_safe.load(find_card("quickstart"))
    kept = ("NMC_NC_NOTFIXED_EM-F2", "HERA_NC_318GEV_EM", "HERA_CC", "SLAC", "ATLAS")
    card["dataset_inputs"] = [d for d in card["dataset_inputs"] if d["dataset"].startswith(kept)]
    card["positivity"]["posdatasets"] = card["positivity"]["posdatasets"][:2]
    card["parameters"] |= {"epochs": 100, **dict(network)}
    card |= keys
    if card["simu_parameters"] is None:
        for entry in card["dataset_inputs"]:
            entry.pop("simu_fac", None)
    path = folder / f"{name}.yml"
    yaml_safe.dump({key: value for key, value in card.items() if value is not None}, path)
    return path


def edit(path, change):
    card = yaml_safe.load(path)
    change(card)
    yaml_safe.dump(card, path)
    return path


def copies_of_member(pdf_folder, member, folder, replicas=1):
    folder.mkdir()
    info = yaml.safe_load((pdf_folder / f"{pdf_folder.name}.info").read_text())
    (folder / f"{folder.name}.info").write_text(
        yaml.safe_dump(info | {"NumMembers": replicas + 1, "ErrorType": "replicas"})
    )
    for copy in range(replicas + 1):
        original = pdf_folder / f"{pdf_folder.name}_{member:04d}.dat"
        (folder / f"{folder.name}_{copy:04d}.dat").symlink_to(original)
    return folder
