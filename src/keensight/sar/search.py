"""One camera's frames through the localiser and into the sightings. The node and the command both call this."""

from collections.abc import Callable

from keensight.detect.stream import Stream
from keensight.detections import Detections
from keensight.frame import Frame
from keensight.geo.sightings import Sighting, Sightings
from keensight.geo.view import View
from keensight.sar.candidates import LABEL, LEAST_IOU
from keensight.sar.integral import IntegralFrame
from keensight.sar.localiser import Localiser
from keensight.sar.settings import LocaliserSettings, SearchSettings


class Search(Stream):
    def __init__(
        self,
        settings: SearchSettings,
        sightings: Sightings,
        on_news: Callable[[list[Sighting], Frame], None] = lambda *_: None,
    ) -> None:
        super().__init__(settings, lambda: [LABEL], LEAST_IOU)
        self.localiser = Localiser(**settings.given(LocaliserSettings))
        self._sightings, self._on_news = sightings, on_news

    def restart(self) -> None:
        self.localiser.restart()

    def _find(self, frame: Frame, view: View | str) -> Detections:
        if isinstance(frame, IntegralFrame):
            view = "A capture's poses are not tied to the Earth."
        localiser = self.localiser
        found = self.locator.locate(localiser(self.locator.posed(frame, view)), view)
        news = self._sightings.add(found, frame, self, localiser.step, localiser.width)
        if isinstance(view, View) and (footprint := self.locator.footprint(view)) is not None:
            self._sightings.add_view(self, footprint[0], footprint[1:])
        self._on_news(news, frame)
        return found
