"""`keensight train --preset search`: its data, its steps and its result."""

import json
import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from keensight.core.arrays import Array
from keensight.core.errors import SettingsError
from keensight.detect import models
from keensight.io.atomic import write_atomically
from keensight.io.files import user_path
from keensight.io.outputs import paths_among
from keensight.robust.compute import choose_device, own_cores
from keensight.robust.job import CHECKPOINT, JobFolder
from keensight.robust.loop import Budget, Loop
from keensight.robust.search.crops import CropMaker
from keensight.robust.search.model import SearchModel
from keensight.robust.search.opinion import fit_opinion
from keensight.robust.search.photos import Photo, PhotoStore
from keensight.robust.search.settings import SearchTrainSettings
from keensight.robust.search.thresholds import choose_thresholds
from keensight.robust.search.trainer import SearchTrainer
from keensight.robust.training.start import unfold_batch_norms
from keensight.sar.labels import Labelled, empty_ground, labelled_frames
from keensight.sar.network import THRESHOLDS_KEY, Network

log = logging.getLogger(__name__)

MODEL = "model.onnx"
_CROPS_AN_EPOCH = 10_000
_SAMPLE_CROPS = 128
_MOST_SPRITES = 12_000
_MOST_GROUND_FRAMES = 400


def train_search(data: Path, out: Path, settings: SearchTrainSettings, *, overwrite: bool = False) -> str:
    """Train, or resume the unfinished run in `out`. Says how good the result is."""
    device = choose_device(settings.device)
    inputs = [data, *paths_among(settings.given())]
    with JobFolder(out, "train", [MODEL], overwrite=overwrite, inputs=inputs) as folder:
        torch.manual_seed(settings.seed)
        model = SearchModel(pretrained=settings.scratch)
        thresholds = {"colour": 0.0, "thermal": 0.0} if settings.scratch else Network(settings.model).thresholds
        for site in map(user_path, settings.val):
            if site.resolve() in [
                path.resolve() for path in (data, *map(user_path, (*settings.also, *settings.ground)))
            ]:
                raise SettingsError(f"{site} is both trained on and in --val. Give --val other sites.")
            next(labelled_frames(site, "val", limit=1))  # a wrong path is refused now, and not after the training
        crops = _read_data(data, settings)
        if not settings.scratch:
            model.load_onnx(models.locate(settings.model))
        recipe = {"job": "search", "data": f"{len(crops.photos)} images"} | settings.model_dump(mode="json")
        folder.claim(recipe, may_change=["val", "alarms", "opinion_views"])
        random = np.random.default_rng(settings.seed)
        sample = np.stack([crops.crop(random).image for _ in range(_SAMPLE_CROPS)])
        if settings.epochs:
            if not settings.scratch:
                unfold_batch_norms(model.network, torch.from_numpy(sample))
            steps = -(-settings.epochs * _CROPS_AN_EPOCH // settings.batch)
            budget = Budget(steps, settings.minutes, settings.checkpoint_seconds)
            Loop(SearchTrainer(model.network, crops, settings, device), folder, budget).run()
        fit_opinion(model.opinion, model.network.to(device), crops, settings.opinion_views, settings.seed)
        verdict = _finish(model, sample, thresholds, folder.work / MODEL, settings)
        folder.commit(discard=[CHECKPOINT])
    return verdict


def _finish(
    model: SearchModel, sample: Array, thresholds: dict[str, float], path: Path, settings: SearchTrainSettings
) -> str:
    write_atomically(path, model.to_onnx({THRESHOLDS_KEY: json.dumps(thresholds)}, sample))
    if not settings.val:
        return "These weights are not scored, nor their thresholds set. Give --val, from sites that it has not seen."
    thresholds, verdict = choose_thresholds(path, thresholds, [*map(user_path, settings.val)], settings.alarms)
    write_atomically(path, model.to_onnx({THRESHOLDS_KEY: json.dumps(thresholds)}, sample))
    return verdict


def _read_data(data: Path, settings: SearchTrainSettings) -> CropMaker:
    def read(path: Path, frames: Iterable[Labelled]) -> list[Photo]:
        return PhotoStore().read(tqdm(frames, path.name, unit="image", mininterval=2))

    with ThreadPoolExecutor(own_cores()) as pool:
        labelled = pool.map(
            lambda path: read(path, labelled_frames(path, "train")), [data, *map(user_path, settings.also)]
        )
        ground = pool.map(
            lambda path: read(path, empty_ground(path, _MOST_GROUND_FRAMES)), map(user_path, settings.ground)
        )
    sprites = (
        min(_MOST_SPRITES, round(150 * own_cores() * settings.minutes) + 20) if settings.minutes else _MOST_SPRITES
    )
    return CropMaker(list(labelled), list(ground), sprites, settings.seed)
