"""The network as the pipeline calls it: one frame and its memory in, one answer out."""

from collections import deque
from dataclasses import fields, replace

import numpy as np

from physfusion_ros.contract import EGO_COLUMNS, Memory, Outputs
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.runtime.sessions import Session
from physfusion_ros.sensing.geometry import Array


def no_memory(config: ModelConfig) -> Memory[Array]:
    """The state of a cold start, without a batch axis."""
    count = config.queries.count
    return Memory(
        *(
            np.zeros(shape, np.float32)
            for shape in [(count, 4), (count, config.queries.channels), count, count, EGO_COLUMNS]
        )
    )


class Engine:
    """Seeded queries take their memory from the tracks. Learned queries keep their own, or a window."""

    def __init__(self, session: Session, config: ModelConfig) -> None:
        self.session, self.config = session, config
        self._window: deque[tuple[Array, Array, Array, float]] = deque(maxlen=config.temporal.window or 1)
        self._hidden: Array | None = None

    def reset(self) -> None:
        """Forget what learned queries have seen."""
        self._window.clear()
        self._hidden = None

    def run(self, image: Array, points: Array, memory: Memory[Array], elapsed_s: float) -> Outputs[Array]:
        """The answer for one frame, `elapsed_s` after the last."""
        if self.config.queries.source == "seeded":
            return self._once(image, points, memory)
        self._window.append((image, points, memory.ego_cue, elapsed_s))
        if self.config.temporal.window:  # Algorithm 1: from a zero state through the last T frames
            self._hidden = None
        for index, (past_image, past_points, cue, seconds) in enumerate(self._window):
            state = replace(no_memory(self.config), ego_cue=cue)
            if self._hidden is not None:
                state.memory_hidden[:], state.memory_valid[:] = self._hidden, 1
                state.memory_elapsed_s[:] = (
                    seconds if self.config.temporal.clock == "seconds" else max(index, 1)
                )
            outputs = self._once(past_image, past_points, state)
            self._hidden = outputs.hidden
        return replace(outputs, links=np.zeros_like(outputs.links))  # its slots are not the tracker's

    def _once(self, image: Array, points: Array, memory: Memory[Array]) -> Outputs[Array]:
        results = self.session(
            {name: x[None] for name, x in {"image": image, "points": points, **memory.items()}.items()}
        )
        return Outputs(*(results[field.name][0].copy() for field in fields(Outputs)))
