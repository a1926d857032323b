"""Propose, then verify: cheap methods offer a few dozen places in a frame, and a network says which are people."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from keensight.core.arrays import Array
from keensight.core.classes import PERSON, is_any_of
from keensight.core.detections import MAX_BOXES, Detections
from keensight.core.frame import Frame, Image
from keensight.detect.detector import Detector
from keensight.sar.background import Background
from keensight.sar.candidates import hits, merged_evidence
from keensight.sar.heat import Heat, HeatReader
from keensight.sar.integral import IntegralFrame
from keensight.sar.methods.anomaly import Anomaly
from keensight.sar.methods.colour import Colour, motion_map
from keensight.sar.methods.thermal import warm_hits
from keensight.sar.network import Network
from keensight.sar.scanner import Scanner
from keensight.sar.scene import Scene, SceneBuilder
from keensight.sar.settings import LocaliserSettings
from keensight.sar.verifier import opinion_crops, verify

_FAINTEST_DETECTION = 0.08
_SURE_DETECTION = 0.3
_PROPOSALS_EACH = 12  # and all that a proposer is sure of
_MOST_SURE = 40
_MOST_PEOPLE = 600
_HOPELESS = -3.0  # a lower logit says no more: the person may be hidden
_WEIGHTS = {"shape": 0.3, "detector": 0.35, "anomaly": 0.2, "colour": 0.2, "thermal": 0.15}
"""What the logarithm of each proposer's strength adds to the verifier's logit."""
_LONE_WEIGHT = 1.2  # an odd colour or a warm spot says much in wilderness, and little in a town
_MANY = 6
_OPINION_WEIGHT = 0.5
_NEUTRAL_OPINION = 0.5  # that of the usual false alarm in a town
_BEYOND_RESCUE = -1.0  # so far below the threshold, a second opinion is not worth its time
_USUAL_DOUBT = -1.0
_VIVID = 1.7  # an odd colour's strength
_MOST_VIVID = 3
_DOUBTED = -1.6  # below the threshold, as a logit


class _RareOrMoving(Anomaly):
    def maps(self, scene: Scene) -> dict[str, Array]:
        maps = super().maps(scene)
        if scene.integral:
            maps[Colour.name] = motion_map(scene, scene.integral, maps[self.name])
        return maps


class Auto:
    def __init__(self, settings: LocaliserSettings) -> None:
        self._read_heat = HeatReader(settings)
        self._colours = _RareOrMoving(settings)
        self._network = Network(settings.verifier)
        self._scanner = Scanner(self._network, settings)
        self._backgrounds = {"colour": Background(), "thermal": Background()}
        self._thread = ThreadPoolExecutor(1)
        self._helper: Detector | None = None
        if settings.helper != "none":
            self._helper = Detector(
                settings.helper, shared=True, conf=_FAINTEST_DETECTION, max_detections=MAX_BOXES, warmup=()
            )

    def __call__(self, frame: Frame, scenes: SceneBuilder) -> Detections:
        heat = self._read_heat(frame)
        if isinstance(frame, IntegralFrame):
            return self._in_integral(frame, heat, scenes)
        if heat and (scan := self._scanner.scan_heat(heat)):
            scenes.recognised = heat.describe(black_hot=scan.black_hot)
            warm = warm_hits(scenes.build(heat.frame, grey=True), black_hot=scan.black_hot, sizes=1)
            return self._verified("thermal", scan.bgr, [*scan.proposals, _best(warm)], scenes)
        scenes.recognised = "grey, from an ordinary camera" if heat else ""
        bgr = frame.bgr()
        coloured = self._thread.submit(self._colours, frame, scenes)
        proposals = [*self._scanner.scan(frame, bgr), self._detected(frame)]
        return self._verified("colour", bgr, [*proposals, _best(coloured.result())], scenes)

    def _in_integral(self, frame: IntegralFrame, heat: Heat | None, scenes: SceneBuilder) -> Detections:
        """A capture's people are blurred by the focus and broken by leaves, so they are found by contrast."""
        if not heat:
            return self._colours(frame, scenes)
        return warm_hits(scenes.build(frame, grey=True), black_hot=bool(heat.black_hot))

    def _detected(self, frame: Frame) -> Detections:
        if not self._helper:
            return Detections()
        detected = self._helper(frame)
        people = detected[is_any_of(detected.labels, [PERSON])]
        return _best(hits(people.upright().boxes, people.scores / _SURE_DETECTION, "detector"), _MOST_PEOPLE)

    def _verified(self, camera: str, bgr: Image, lists: list[Detections], scenes: SceneBuilder) -> Detections:
        proposals = merged_evidence(Detections.join([hits(np.empty(0), np.empty(0), ""), *lists]))
        assert proposals.evidence is not None
        found = verify(self._network, bgr, proposals, _support(proposals.evidence))
        found = merged_evidence(found[np.argsort(-found.scores, kind="stable")])
        assert found.evidence is not None
        threshold = self._network.thresholds[camera]
        margins = np.maximum(found.scores, _HOPELESS) + _support(found.evidence) - threshold
        margins -= self._backgrounds[camera].excess(margins)
        if camera == "colour":
            margins += _OPINION_WEIGHT * (self._second_opinions(bgr, found, margins) - _NEUTRAL_OPINION)
        margins = _with_vivid_colours(margins, found.evidence, found.scores - threshold)
        odds = np.exp(found.scores.clip(max=12) - threshold).tolist()
        evidence = np.array([each | {"verifier": own} for each, own in zip(found.evidence, odds, strict=True)], object)
        found = replace(found, scores=np.exp(margins.clip(max=12)).astype(np.float32), evidence=evidence)
        found = found[np.argsort(-found.scores, kind="stable")]
        scenes.found_width = self._scanner.learn_size(found)
        return found

    def _second_opinions(self, bgr: Image, found: Detections, margins: Array) -> Array:
        is_open = margins > _BEYOND_RESCUE
        opinions = np.full(len(found), _USUAL_DOUBT)
        opinions[is_open] = self._network.second_opinion(opinion_crops(bgr, found.boxes[is_open]))
        return opinions


def _best(found: Detections, most: int = _MOST_SURE) -> Detections:
    """Of a list with the strongest first."""
    return found[: np.clip((found.scores >= 1).sum(), _PROPOSALS_EACH, most)]


def _support(evidence: Array) -> Array:
    strengths = {method: np.array([each.get(method, 0) for each in evidence]) for method in _WEIGHTS}
    weights = dict(_WEIGHTS)
    for method in ("anomaly", "thermal"):
        weights[method] += _LONE_WEIGHT / (1 + (strengths[method] >= 1).sum() / _MANY)
    return np.sum([weight * np.log1p(strengths[method]) for method, weight in weights.items()], axis=0)


def _with_vivid_colours(margins: Array, evidence: Array, verified: Array) -> Array:
    """The network does not know every posture, so a frame's most vivid spots that it only doubts are reported, last."""
    strengths = np.array([each.get("anomaly", 0) for each in evidence]) * (verified > _DOUBTED)
    rows = np.argsort(-strengths)[:_MOST_VIVID]
    rows = rows[strengths[rows] >= _VIVID]
    floors = np.full(len(margins), -np.inf)
    floors[rows] = 0.01 * strengths[rows]
    return np.maximum(margins, floors)
