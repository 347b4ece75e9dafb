import numpy as np

from n3fit_simu.batched.model import Losses
from n3fit_simu.batched.stopping import NEVER, Best, Stopping


def test_each_replica_keeps_its_own_best_epoch_and_stops_alone():
    nan, negative = np.nan, 1.0
    watched = np.array(
        [
            [9, 5, 6, 6, 6, 1, 1, 1],  # runs out of patience before the later minimum
            [9, 8, 7, 6, 5, 4, 3, 2],  # improves to the end
            [9, 1, 8, 7, 8, 8, 8, 8],  # its lowest epoch breaks positivity
            [99, 99, 99, 99, 99, 99, 99, 99],  # never under the threshold
            [9, 8, nan, nan, nan, nan, nan, nan],
        ]
    )
    rule, best = Stopping(8, 2, 0.0, 10.0, 1e-6), Best.at_start(np.zeros((5, 1)))
    for epoch, loss in enumerate(watched.T):
        positivity = negative * (np.arange(5) == 2) * (epoch == 1)
        losses = Losses(loss, loss, np.stack([loss, loss], axis=1), positivity)
        best = rule(best, np.full((5, 1), epoch), losses, 1, np.full(5, epoch), np)
    assert best.epoch.tolist() == [1, 7, 3, NEVER, 1]
    assert best.stop_epoch.tolist() == [4, 7, 6, 7, 2]
    assert best.weights.ravel().tolist() == [1, 7, 3, 7, 1]
    assert best.diverged.tolist() == [False] * 4 + [True]
