"""The fast engine: arrays in, arrays out. It imports nothing of the host.

The model is a tree of named tuples of arrays. Its methods take `ops`, which is `keras.ops` in
training and NumPy when the fitted replicas are evaluated in double precision. Past the network,
the replica axis comes last, so that each table is one matrix product for all replicas.
"""
