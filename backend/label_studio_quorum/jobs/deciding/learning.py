"""Running `learn` beside the syncs, so that no vote waits for it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from label_studio_quorum.core.methods import Model, learn, learning_is_due
from label_studio_quorum.core.snapshot import Snapshot
from label_studio_quorum.core.state import State
from label_studio_quorum.settings import Settings


class Learner:
    """For one question and one set of settings. `on_done` is called from the background when a new model is ready."""

    def __init__(self, settings: Settings, on_done: Callable[[], None]) -> None:
        self._settings = settings
        self._on_done = on_done
        self._running: Future[Model] | None = None
        self._model: Model | None = None

    @property
    def busy(self) -> bool:
        return self._running is not None

    def model_for(self, snapshot: Snapshot) -> Model:
        """The latest model. It waits for a new one only where the last cannot be used on this snapshot."""
        if self._running and self._running.done():
            finished, self._running = self._running, None
            self._model = finished.result()
        width = snapshot.features.values.shape[1] if snapshot.features else 0
        if self._model is None or (self._model.basis.width, self._model.basis.labels) != (width, snapshot.labels):
            self._running, self._model = None, learn(snapshot, self._settings, self._model)
        return self._model

    def start_if_due(self, snapshot: Snapshot, state: State) -> None:
        """`snapshot` and `state` are as the last decision left them."""
        if self._model and self._running is None and learning_is_due(self._model, snapshot, self._settings, state):
            self._running = Future()
            # A daemon thread and not a pool, so that stopping the server does not wait for it.
            threading.Thread(target=self._work, args=(snapshot, self._running), name="learn", daemon=True).start()

    def _work(self, snapshot: Snapshot, future: Future[Model]) -> None:
        try:
            future.set_result(learn(snapshot, self._settings, self._model))
        except Exception as error:
            future.set_exception(error)
        self._on_done()
