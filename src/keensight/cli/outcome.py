"""What a run says at its end."""

from typing import TYPE_CHECKING

from keensight.io.files import readable

if TYPE_CHECKING:
    from keensight.pipeline.results import Outcome

_NOTES_SHOWN = 20


def announce(outcome: "Outcome") -> None:
    """What was left out and where the results are, even if the run ended early."""
    if states := list(outcome.recordings.values()):
        print(f"{states.count('done')} of {len(states)} recordings are done.")
    elif not outcome.frames:
        return
    if not outcome.report:
        folder = readable(outcome.folder.absolute())
        print(f"The run did not finish. What it has written so far is in {folder}, and the same command runs it again.")
        return
    print(f"{outcome.detections} detections in {outcome.frames} frames.")
    if outcome.sightings:
        print(f"Sightings to review: {outcome.sightings}.")
    for kind, frames in outcome.recognised.items():
        print(f"Searched as {kind}: {frames} frames.")
    for assumption in outcome.assumptions:
        print(f"Positions assume: {readable(assumption)}")
    for topic, score in outcome.scores.items():
        print(f"{topic} against ground truth: precision {score['precision']}, recall {score['recall']}.")
    for note in outcome.left_out[:_NOTES_SHOWN]:
        print(f"Note: {readable(note)}")
    if (rest := len(outcome.left_out) - _NOTES_SHOWN) > 0:
        print(f"Note: the report names {rest} more things that were left out.")
    print(f"Report: {readable(outcome.report.absolute())}")
