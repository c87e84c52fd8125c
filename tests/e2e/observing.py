"""What a project looks like from outside, and the promises that must hold in every one."""

from label_studio_quorum.demo.project import is_check
from label_studio_quorum.label_studio.accounts import OWN_DOMAIN

KEPT_FIELDS = ("result", "completed_by", "updated_by", "updated_at", "was_cancelled", "ground_truth", "lead_time")


def tasks_of(project):
    """Every task by id, with its state, annotations and predictions."""
    page = project.admin.get("/api/tasks/", project=project.id, fields="all", page_size=10_000)
    return {task["id"]: task for task in page["tasks"]}


def own_tasks(project):
    return {id: task for id, task in tasks_of(project).items() if not is_check(task)}


def open_ids(project):
    return {id for id, task in own_tasks(project).items() if not task["is_labeled"]}


def settings_of(project):
    return project.admin.get(f"/api/projects/{project.id}/")


def quorum_accounts(project):
    return {user["id"] for user in project.admin.get("/api/users") if user["email"].endswith(OWN_DOMAIN)}


def finals_of(project):
    """The annotations of Quorum's account, by task id."""
    own = quorum_accounts(project)
    return {
        id: [annotation for annotation in task["annotations"] if annotation["completed_by"] in own]
        for id, task in own_tasks(project).items()
    }


def source_of(annotation):
    return annotation["result"][0]["meta"]["quorum"]["source"]


def written_order(project):
    """The open tasks that have a score in the version in force, in the order that those scores ask for."""
    version = settings_of(project)["model_version"]
    scores = {
        id: prediction["score"]
        for id, task in tasks_of(project).items()
        for prediction in task["predictions"]
        if prediction["model_version"] == version and not task["is_labeled"]
    }
    return sorted(scores, key=scores.get)


def vote(account, task, label, **fields):
    """Answer a task outside the label stream, as the Data Manager does."""
    result = [{"from_name": "label", "to_name": "audio", "type": "choices", "value": {"choices": [label]}}]
    reply = account.session.post(f"/api/tasks/{task}/annotations/", json={"result": result, **fields})
    return reply.raise_for_status().json()


def assert_served_in_order(project, team, annotators, stray_locks=0):
    """With Quorum at rest, each annotator is served the best-scored task that is free and new to them.

    On SQLite, people who ask at the same instant can leave a lock on a task that they were never shown. It is served
    to them first and to nobody else, so after such work `stray_locks` tasks may be passed over.
    """
    order, tasks = written_order(project), tasks_of(project)
    served = {}
    for annotator in annotators:
        user, taken = team.accounts[annotator].id, {task["id"] for task in served.values()}
        new_to_them = [id for id in order if all(seen["completed_by"] != user for seen in tasks[id]["annotations"])]
        served[annotator] = task = team.next_task(annotator)
        if not (stray_locks and task["queue"] == "Task lock"):
            assert task["id"] in [id for id in new_to_them if id not in taken][: 1 + stray_locks], order
    for annotator, task in served.items():
        team.answer(annotator, task)


def assert_blank_forms(team):
    assert team.answers
    assert not [answer.task for answer in team.answers if any(shown["result"] for shown in answer.predictions)]


def assert_one_final_label_each(project, finished_before=()):
    """A closed task has exactly one. An open one, or one that was finished before connecting, has none."""
    tasks = own_tasks(project)
    for id, finals in finals_of(project).items():
        assert len(finals) == (tasks[id]["is_labeled"] and id not in finished_before), f"task {id}"
        assert not any(final["ground_truth"] for final in finals)


def assert_untouched(project, annotations):
    """Each of `annotations` that is on one of the team's own tasks is as it was submitted, and there is no other."""
    tasks, own = own_tasks(project), quorum_accounts(project)
    found = {
        annotation["id"]: [annotation[field] for field in KEPT_FIELDS]
        for task in tasks.values()
        for annotation in task["annotations"]
        if annotation["completed_by"] not in own
    }
    submitted = {one["id"]: [one[field] for field in KEPT_FIELDS] for one in annotations if one["task"] in tasks}
    assert submitted
    assert found == submitted


def submitted(team):
    return [answer.annotation for answer in team.answers]


def truth_of(project):
    """The label that each task's sound was generated from."""
    clips = project.clips
    return {id: clips.labels[clips.truth[project.clip_of(task)]] for id, task in own_tasks(project).items()}
