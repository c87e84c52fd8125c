import numpy as np
import pytest
from sklearn.svm import SVC

from label_studio_quorum.core.papers import svm
from tests.core.projects import clusters


def shares(values, label, taught, labels, upsampling="none"):
    rows = svm.standardised(values, np.arange(len(values)))
    return svm.probabilities(rows, np.arange(taught), label[:taught], labels, 0.1, upsampling, 0)


@pytest.mark.parametrize("labels", [2, 4])
def test_margins_are_those_of_scikit_learns_pairs(labels):
    truth, features = clusters(80, labels, distance=2.0)
    kernel = features.values.astype(float) @ features.values.T
    fitted = SVC(kernel="precomputed", decision_function_shape="ovo").fit(kernel, truth)
    pairs, ours = fitted.decision_function(kernel), svm.worst_margins(fitted, kernel[:, fitted.support_])
    # With four labels, the pairs are 0-1, 0-2, 0-3, 1-2, 1-3 and 2-3.
    second = pairs if labels == 2 else np.min([-pairs[:, 0], pairs[:, 3], pairs[:, 4]], axis=0)
    assert ours[:, 1] == pytest.approx(second)


@pytest.mark.parametrize("labels", [2, 6])
def test_confidence_is_near_accuracy_on_new_tasks(labels):
    truth, features = clusters(2000, labels, distance=2.0)
    found = shares(features.values, truth, 400, labels)[400:]
    assert found.max(axis=1).mean() == pytest.approx(np.mean(found.argmax(axis=1) == truth[400:]), abs=0.06)


def test_no_task_is_judged_by_a_model_that_saw_it():
    rng = np.random.default_rng(0)
    label = rng.integers(3, size=90)
    found = shares(rng.normal(size=(90, 300)).astype(np.float32), label, 90, 3, "random")
    assert np.mean(found.argmax(axis=1) == label) < 0.5


@pytest.mark.parametrize("upsampling", ["random", "smote"])
def test_upsampling_finds_a_rare_label(upsampling):
    truth, features = clusters(2000, 2, distance=1.3, shares=[0.9, 0.1])
    rare = np.flatnonzero(truth[400:]) + 400
    plain, even = (shares(features.values, truth, 400, 2, how)[rare].argmax(axis=1) for how in ("none", upsampling))
    assert even.mean() > plain.mean() + 0.2


def test_smote_draws_between_neighbours_and_copies_a_lone_example():
    inputs = np.array([[9, 9]] * 6 + [[0, 0], [1, 2], [5, -5]], dtype=np.float32)
    label = np.array([0] * 6 + [1, 1, 2])
    more, labels = svm.upsampled(inputs, label, "smote", 0)
    assert np.array_equal(more[:9], inputs)
    assert np.bincount(labels).tolist() == [6, 6, 6]
    x, y = more[9:][labels[9:] == 1].T
    assert np.all((x > 0) & (x < 1))
    assert y == pytest.approx(2 * x)
    assert np.all(more[labels == 2] == [5, -5])


@pytest.mark.parametrize("label", [[0, 2], [0, 2, 2], [0, 1, 2], [2, 2, 2, 2, 0]])
@pytest.mark.parametrize("spread", [0, 1])
def test_very_few_examples_and_constant_features(label, spread):
    values = spread * np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32)
    found = shares(values, np.array(label), len(label), 4, "smote")
    assert found.sum(axis=1) == pytest.approx(1)
    assert not found[:, 3].any()


def test_a_sample_of_too_many_examples_keeps_the_rare_label(monkeypatch):
    monkeypatch.setattr(svm, "MAX_EXAMPLES", 40)
    truth, features = clusters(600, 2, shares=[0.97, 0.03])
    assert np.mean(shares(features.values, truth, 600, 2).argmax(axis=1)[truth == 1]) > 0.9
