from label_studio_quorum.jobs.writing.pruning import MOST_KEPT, unneeded
from label_studio_quorum.label_studio.versions import version_name


def versions(role, *times):
    return [version_name(role, "0123abcd", time) for time in times]


def test_only_quorums_replaced_versions_go():
    orders, stray, models = versions("order", 100, 200, 990), versions("final", 300), versions("model", 400, 500)
    going = unneeded(["theirs", "", *orders, *stray, *models], now=1000, grace=30, servings=[150], newest=0)
    assert going == [orders[0], stray[0], models[0]]


def test_a_prefilled_form_keeps_its_version_for_as_long_as_its_lock():
    shown = versions("prefill", 100, 200, 300, 400)
    assert unneeded(shown, now=5000, grace=30, servings=[250], newest=0) == [shown[0], shown[2]]
    assert unneeded(shown, now=100_000, grace=30, servings=[250], newest=0) == shown[:3]


def test_work_in_the_data_manager_keeps_all_but_the_oldest():
    orders = versions("order", *range(MOST_KEPT + 2))
    assert unneeded(orders, now=1000, grace=30, servings=[], newest=MOST_KEPT) == orders[:2]
