import numpy as np

from label_studio_quorum.core.arrays import distinct, laid_out, largest, stable_order, sum_by


def test_the_quick_ways_give_what_numpy_does():
    rng = np.random.default_rng(0)
    few = rng.integers(5, size=300)
    for keys in (few, few[:0], np.sort(few), few - 2, few << 58, few.astype(np.uint8)):
        assert all(map(np.array_equal, distinct(keys), np.unique(keys, return_inverse=True)))
    for keys in (few, few[:0], few - 2, few << 58, few / 3, rng.random(300), np.where(few > 2, -np.inf, few)):
        assert np.array_equal(stable_order(keys), np.argsort(keys, kind="stable"))
    for columns in (3, 40):
        rows = laid_out(rng.integers(3, size=(300, columns)).astype(float))
        assert np.array_equal(largest(rows), rows.argmax(axis=1))
        assert np.array_equal(sum_by(few, rows, 6), np.eye(6)[few].T @ rows)


def test_long_sums_in_single_precision_keep_their_small_terms():
    for columns in (2, 20):
        rows = laid_out(np.full((400_000, columns), 0.1, dtype=np.float32))
        sums = sum_by(np.zeros(len(rows), dtype=np.int64), rows, 1)
        assert sums.dtype == np.float32
        assert np.allclose(sums, 40_000, rtol=1e-3)
