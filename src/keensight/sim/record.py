"""`keensight sim record`: a plan's shots into a bag. An unfinished recording lies in BAG.partial, and is resumed."""

import json
import logging
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol

from tqdm import tqdm

from keensight.errors import KeensightError, SourceError, require_extra
from keensight.frame import Packet
from keensight.io import messages, wire
from keensight.io.bags.bag import Bag, storage_files
from keensight.io.files import refuse_existing, remove
from keensight.io.recipe import check_recipe, write_recipe
from keensight.io.writers import BagFile
from keensight.sim import topics
from keensight.sim.plans import TARGET, Script, Shot
from keensight.sim.settings import Plan, RecordSettings

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
PLAN_NOTE = "keensight_plan"
_MAY_CHANGE = ("timeout", "carla")


class Director(Protocol):
    def shoot(self, shot: Shot) -> Iterator[topics.Step]:
        """A step for each of the shot's paints."""

    def close(self) -> None: ...


def record(plan: Plan, out: Path, settings: RecordSettings, *, overwrite: bool = False) -> int:
    """Gives the number of frames in the bag."""
    out = out.expanduser().resolve()
    taken = out.is_file() or (out.is_dir() and any(out.iterdir()))
    if taken and not (storage_files(out) and (out / "metadata.yaml").is_file()):
        raise KeensightError(f"{out} exists and is not a bag, so it is never replaced. Choose another --out.")
    script, partial = Script(plan, settings), out.with_name(f"{out.name}.partial")
    refuse_existing([out] * taken, overwrite=overwrite)
    recipe: dict[str, object] = {"format_version": FORMAT_VERSION, "plan": plan, "in_carla": bool(settings.carla)}
    recipe |= settings.model_dump(mode="json", exclude=set(_MAY_CHANGE))
    _check_resumable(partial, recipe, overwrite=overwrite)
    with closing(_director(script)) as director:
        write_recipe(partial / "plan.json", recipe)
        earlier = sorted((folder for folder in partial.iterdir() if folder.is_dir()), key=lambda each: int(each.name))
        attempt = partial / str(int(earlier[-1].name) + 1 if earlier else 0) / out.name
        with closing(BagFile(attempt, compressed=True, notes={PLAN_NOTE: json.dumps(recipe)})) as bag:
            done = _carry_over(earlier, bag, script)
            for number in tqdm(range(done, script.shots), plan, script.shots, initial=done, unit="pose"):
                shot = script.shot(number)
                for step, paint in zip(director.shoot(shot), shot.paints, strict=True):
                    if plan == "repaint":
                        colour = wire.serialize(messages.COLOUR, *(part / 255 for part in paint), 1)
                        bag.write(Packet(f"/carla/{TARGET}/paint", messages.COLOUR, colour), step.stamp)
                    for packet in (*topics.packets(step, [script.camera]), topics.clock(step.stamp)):
                        bag.write(packet, step.stamp)
    remove([out])
    attempt.rename(out)
    remove([partial])
    return script.shots * script.frames_a_shot


def _director(script: Script) -> Director:
    if script.settings.carla:
        require_extra("carla", "Recording in CARLA")
        from keensight.sim.carla.director import CarlaDirector

        return CarlaDirector(script)
    require_extra("sim", "The stage")
    from keensight.sim.stage.director import StageDirector

    return StageDirector(script)


def _check_resumable(partial: Path, recipe: dict[str, object], *, overwrite: bool) -> None:
    if not (partial / "plan.json").is_file():
        if partial.exists() and any(partial.iterdir()):
            raise KeensightError(f"{partial} is in the way, and is not an unfinished recording. Choose another --out.")
        return
    try:
        check_recipe(partial / "plan.json", recipe, "recording")
    except KeensightError:
        if not overwrite:
            raise
        remove([partial])


def _carry_over(attempts: list[Path], target: BagFile, script: Script) -> int:
    """Copy the whole shots of the attempt that got furthest, and give their number. A frame ends with its /clock."""
    bags = []
    for folder in (folder for attempt in attempts for folder in attempt.iterdir() if storage_files(folder)):
        with suppress(SourceError):
            bags.append(Bag(folder, log.debug))
    bags = [bag for bag in bags if topics.CLOCK in bag.topics]
    if not bags:
        return 0
    bag, done = max(bags, key=lambda each: each.topics[topics.CLOCK].messages), 0
    held, frames = [], 0
    for message in bag.messages(list(bag.topics)):
        held.append(message)
        frames += message.topic == topics.CLOCK
        if frames == script.frames_a_shot:
            for each in held:
                target.write(Packet(each.topic, bag.topics[each.topic].kind, each.data), each.time)
            held, frames, done = [], 0, done + 1
    log.info("Resuming at pose %d of %d.", done, script.shots)
    return done
