"""One model on one back end, compiled for each input shape as it is needed."""

import hashlib
import logging
import math
import threading
from functools import lru_cache, partial

from keensight.core.arrays import Array
from keensight.core.blas import one_blas_thread
from keensight.core.detections import Detections
from keensight.core.errors import KeensightError, ModelError
from keensight.core.frame import Image, Order
from keensight.detect.backends import Backend, Session
from keensight.detect.blueprint import ModelFile
from keensight.detect.decode import decode
from keensight.detect.info import Shape
from keensight.detect.letterbox import Letterbox

log = logging.getLogger(__name__)

_SHAPES_IN_MEMORY = 12
_USEFUL_ENLARGEMENT = 1.7  # up to which small objects are found better
_LEAST_SIDE = 640


class Network:
    def __init__(self, model: ModelFile, backend: Backend, imgsz: int) -> None:
        self.backend = backend
        self._model = model
        # A GPU computes the whole box branch faster than its input could be copied back.
        blueprint = model.blueprint(sparse=backend.on_cpu)
        self.info = blueprint.info
        self._fixed_shape = blueprint.fixed_shape
        self._outputs = blueprint.outputs
        self._levels = blueprint.levels
        identity = model.key, self._outputs, backend.fuses_activations, backend.chains_steps
        self._key = hashlib.sha256(repr(identity).encode()).hexdigest()
        self.imgsz = imgsz or self.info.imgsz
        if self._fixed_shape and self.imgsz != max(self._fixed_shape):
            raise ModelError(
                f"{model.name} takes only {self._fixed_shape[1]}×{self._fixed_shape[0]} pixels. "
                "Leave imgsz unset, or export it from its .pt file with `keensight export`."
            )
        self._may_enlarge_less = not imgsz
        self._lock = threading.Lock()
        self._last: tuple[object, list[Array]] | None = None
        self._session = lru_cache(_SHAPES_IN_MEMORY)(self._compile)

    def letterbox(self, source: Shape) -> Letterbox:
        if self._fixed_shape:
            return Letterbox.within(source, self._fixed_shape)
        side = _useful_side(source, self.imgsz) if self._may_enlarge_less else self.imgsz
        return Letterbox.rectangular(source, side, self.info.stride)

    def candidates(
        self, image: Image, order: Order, conf: float, names: Array, token: object = None
    ) -> tuple[Detections, Letterbox]:
        """Every cell above `conf`, in input pixels. An image with the last one's `token` is not run again."""
        letterbox = self.letterbox(image.shape[:2])
        with self._lock:
            if not (token and self._last and self._last[0] is token):
                self._last = None
                self._last = token, self._run(image, order, letterbox)
            with one_blas_thread():
                return decode(self._last[1], self._levels, letterbox.shape[0], conf, names), letterbox

    def _run(self, image: Image, order: Order, letterbox: Letterbox) -> list[Array]:
        try:
            session = self._session(letterbox.shape)
            letterbox.fill(session.pixels, image, order)
            return session()
        except KeensightError:
            raise
        except Exception as error:  # the runtimes share no error type
            reason = str(error).strip().rpartition("\n")[2]
            raise ModelError(
                f"{self.backend.description} cannot run {self._model.name}: {reason} "
                "Export the model again, or try another --backend."
            ) from error

    def _compile(self, shape: Shape) -> Session:
        log.debug("Preparing %s for an input of %d×%d.", self._model.name, shape[1], shape[0])
        backend = self.backend
        build = partial(
            self._model.trunk, self._outputs, shape, fused=backend.fuses_activations, fast_silu=backend.chains_steps
        )
        return backend.compile(self._key, shape, build)


def _useful_side(source: Shape, imgsz: int) -> int:
    """Beyond what is useful, a frame is not enlarged to more pixels than a wide one would have."""
    like_wide = imgsz * math.sqrt(9 / 16 * max(source) / min(source))
    return min(imgsz, round(max(like_wide, _USEFUL_ENLARGEMENT * max(source), _LEAST_SIDE)))
