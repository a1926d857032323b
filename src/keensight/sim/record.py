"""`keensight sim record`: a plan's shots into a bag. An unfinished recording lies in BAG.partial, and is resumed."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol

from tqdm import tqdm

from keensight.core.errors import KeensightError, SourceError, require_extra
from keensight.io.bags.bag import Bag, storage_files
from keensight.io.files import user_path
from keensight.io.outputs import OutputFolder, paths_among
from keensight.io.recipe import can_resume, write_recipe
from keensight.io.ros import messages, msg_types
from keensight.io.ros.msg_types import RosMessage
from keensight.io.signatures import bears_our_mark
from keensight.io.writers import BagFile
from keensight.sim import topics
from keensight.sim.plans import TARGET, Script, Shot
from keensight.sim.settings import Plan, RecordSettings

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
PLAN_NOTE = "keensight_plan"
_METADATA = "metadata.yaml"
_MAY_CHANGE = ("timeout", "carla")


class Director(Protocol):
    def shoot(self, shot: Shot) -> Iterator[topics.Step]:
        """A step for each of the shot's paints."""

    def close(self) -> None: ...


def record(plan: Plan, out: Path, settings: RecordSettings, *, overwrite: bool = False) -> int:
    """Gives the number of frames in the bag."""
    out = user_path(out).resolve()
    script = Script(plan, settings)
    partial = out.with_name(f"{out.name}.partial")
    recipe: dict[str, object] = {"format_version": FORMAT_VERSION, "plan": plan, "in_carla": bool(settings.carla)}
    recipe |= settings.model_dump(mode="json", exclude=set(_MAY_CHANGE))
    with OutputFolder(partial, "sim record", ["plan.json"], overwrite=overwrite):
        with _bag_folder(out, settings, overwrite=overwrite) as folder:
            folder.check(identity=recipe)
        _clear_another_plan(partial, recipe, overwrite=overwrite)
        attempt = _record_attempt(script, partial, out.name, recipe)
        with _bag_folder(out, settings, overwrite=overwrite) as folder:
            folder.check(identity=recipe)
            folder.begin(recipe, growing=[file.name for file in attempt.iterdir()])
            for file in sorted(attempt.iterdir(), key=lambda file: file.name == _METADATA):
                file.rename(folder.work / file.name)
            folder.commit()
        _remove_attempts(partial)
    with suppress(OSError):
        partial.rmdir()
    return script.shots * script.frames_a_shot


def _bag_folder(out: Path, settings: RecordSettings, *, overwrite: bool) -> OutputFolder:
    if out.is_dir() and any(not file.name.startswith(".") for file in out.iterdir()) and not storage_files(out):
        raise KeensightError(f"{out} exists and is not a bag, so it is never replaced. Choose another --out.")
    if (out / _METADATA).is_file() and PLAN_NOTE.encode() not in (out / _METADATA).read_bytes():
        raise KeensightError(f"{out} is a bag that `sim record` did not make, so it stays. Choose another --out.")
    names = [_METADATA, f"{out.name}.mcap", *(file.name for file in storage_files(out))]
    inputs = paths_among(settings.given())
    return OutputFolder(out, "sim record", list(dict.fromkeys(names)), overwrite=overwrite, inputs=inputs)


def _record_attempt(script: Script, partial: Path, name: str, recipe: dict[str, object]) -> Path:
    """A whole bag in `partial`, which starts with what earlier attempts have recorded."""
    plan = str(recipe["plan"])
    with closing(_director(script)) as director:
        write_recipe(partial / "plan.json", recipe)
        earlier = _attempts(partial)
        attempt = partial / str(int(earlier[-1].name) + 1 if earlier else 0) / name
        with closing(BagFile(attempt, compressed=True, notes={PLAN_NOTE: json.dumps(recipe)})) as bag:
            done = _carry_over(earlier, bag, script)
            for number in tqdm(range(done, script.shots), plan, script.shots, initial=done, unit="pose"):
                shot = script.shot(number)
                for step, paint in zip(director.shoot(shot), shot.paints, strict=True):
                    if plan == "repaint":
                        colour = messages.encode_colour(paint)
                        bag.write(RosMessage(f"/carla/{TARGET}/paint", msg_types.COLOUR, colour), step.stamp)
                    for packet in (*topics.packets(step, [script.camera]), topics.clock(step.stamp)):
                        bag.write(packet, step.stamp)
    return attempt


def _director(script: Script) -> Director:
    if script.settings.carla:
        require_extra("carla", "Recording in CARLA")
        from keensight.sim.carla.director import CarlaDirector

        return CarlaDirector(script)
    require_extra("sim", "The stage")
    from keensight.sim.stage.director import StageDirector

    return StageDirector(script)


def _clear_another_plan(partial: Path, recipe: dict[str, object], *, overwrite: bool) -> None:
    if not bears_our_mark(partial / "plan.json"):
        if any(not file.name.startswith(".") for file in partial.iterdir()):
            raise KeensightError(f"{partial} is in the way, and is not an unfinished recording. Choose another --out.")
    elif not can_resume(partial / "plan.json", recipe, "recording", overwrite=overwrite):
        _remove_attempts(partial)


def _attempts(partial: Path) -> list[Path]:
    numbered = (folder for folder in partial.iterdir() if folder.is_dir() and folder.name.isdecimal())
    return sorted(numbered, key=lambda folder: int(folder.name))


def _remove_attempts(partial: Path) -> None:
    for attempt in _attempts(partial):
        shutil.rmtree(attempt)
    (partial / "plan.json").unlink()


def _carry_over(attempts: list[Path], target: BagFile, script: Script) -> int:
    """Copy the whole shots of the attempt that got furthest, and give their number. A frame ends with its /clock."""
    bags = []
    for folder in (folder for attempt in attempts for folder in attempt.iterdir() if storage_files(folder)):
        with suppress(SourceError):
            bags.append(Bag(folder, log.debug))
    bags = [bag for bag in bags if topics.CLOCK in bag.topics]
    if not bags:
        return 0
    bag = max(bags, key=lambda each: each.topics[topics.CLOCK].messages)
    done = 0
    held = []
    frames = 0
    for message in bag.messages(list(bag.topics)):
        held.append(message)
        frames += message.topic == topics.CLOCK
        if frames == script.frames_a_shot:
            for each in held:
                target.write(RosMessage(each.topic, bag.topics[each.topic].msg_type, each.data), each.time)
            held = []
            frames = 0
            done = done + 1
    log.info("Resuming at pose %d of %d.", done, script.shots)
    return done
