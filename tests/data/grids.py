"""Curved LHAPDF grids in several layouts, and the ways in which people spell their files."""

import json

import numpy as np

X_KNOTS = [1e-5, 1e-3, 0.03, 0.2, 0.6, 1.0]
# The knots in Q of each block.
LAYOUTS = {
    "threshold": [[1.5, 2, 3, 5], [5, 10, 50, 200]],
    "gap": [[1.5, 2, 3, 4.5], [6, 10, 50, 200]],
    "short": [[1.5, 5], [5, 20, 200]],
}
SPELLINGS = {
    "indented": lambda text: text.replace("\n", "\n  ").replace("---", "--- "),
    "comments": lambda text: text.replace("---\n", "---\n# a note, --- and all\n"),
    "windows": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace("0 ", "0\t"),
    "unended": lambda text: text.rstrip(),
}


def write_set(folder, blocks):
    """One member, whose values jump between blocks."""
    folder.mkdir(parents=True)
    info = {"NumMembers": 1, "Flavors": [1, 21], "Format": "lhagrid1", "ErrorType": "replicas"}
    info |= {"AlphaS_Type": "ipol", "AlphaS_OrderQCD": 0, "AlphaS_Qs": [1, 2, 3, 4]}
    info |= {"AlphaS_Vals": [0.4, 0.3, 0.2, 0.1]}
    lines = [f"{key}: {json.dumps(value)}\n" for key, value in info.items()]
    (folder / f"{folder.name}.info").write_text("".join(lines))
    rows = []
    for place, qs in enumerate(blocks, 1):
        values = [
            (-x * np.log(q) / place, (place + np.sqrt(q)) * x**-0.2 * (1 - x) ** 3)
            for x in X_KNOTS
            for q in qs
        ]
        rows += [X_KNOTS, qs, [1, 21], *values, ["---"]]
    body = "".join(" ".join(map(str, row)) + "\n" for row in rows)
    (folder / f"{folder.name}_0000.dat").write_text(f"Format: lhagrid1\n---\n{body}")
    return folder
