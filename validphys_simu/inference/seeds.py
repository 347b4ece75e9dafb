"""Random numbers that belong to one parameter of one replica."""

import hashlib

import numpy as np


def parameter_generator(purpose: str, name: str, seed: int) -> np.random.Generator:
    """A generator that the order of the parameters, and the other replicas, cannot affect."""
    digest = hashlib.sha256(f"{purpose}:{seed}:{name}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
