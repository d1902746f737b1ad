import json
from dataclasses import replace

import figures
import numpy as np
import pytest
import torch
from safetensors import safe_open

from motionfill import demo, sampler
from motionfill.fill import fill
from motionfill.model import features as ft
from motionfill.model.conditions import Conditions
from motionfill.model.weights import SHIPPED, load_prior
from motionfill.shared import rotations as rot
from motionfill.shared import skeleton
from motionfill.shared.errors import MotionFillError
from motionfill.training import loop
from motionfill.training.trainer import Recipe


@pytest.fixture(scope="module")
def motion(prior):
    return fill(prior, figures.request(demo.BLOCKING)).candidates[0]


def window(motion, frames):
    known = torch.zeros(1, len(motion), 3, dtype=torch.bool)
    known[:, frames] = True
    return Conditions.from_keys(ft.encode_motion(motion)[None], known, torch.tensor(motion.offsets).float()[None])


def predict(prior, conditions):
    with torch.inference_mode():
        made = sampler.most_likely(prior, conditions.to(prior.mean.device))
    return ft.world_positions(made[0, :, : ft.CHANNELS]).cpu().numpy()


def test_features_round_trip_and_mirror(motion):
    features = ft.encode_motion(motion)
    assert np.allclose(ft.world_positions(features), motion.positions(), atol=1e-5)
    rotations = ft.world_rotations(features.double().numpy())
    assert np.allclose(rotations[:, ft.ROTATED], motion.rotations[:, ft.ROTATED], atol=1e-5)
    flip = np.diag([-1, 1, 1])
    mirrored = replace(motion, root=motion.root @ flip, rotations=flip @ motion.rotations[:, skeleton.MIRROR] @ flip)
    assert np.allclose(ft.mirror(features), ft.encode_motion(mirrored), atol=1e-5)


def test_an_open_end_walks_on(prior, motion):
    made = predict(prior, window(motion[20:56], slice(10)))
    assert made[9, 0, 1] - made[-1, 0, 1] > 0.4


def test_with_no_keys_it_makes_a_person_who_follows_the_path(prior, motion):
    conditions = window(motion[:40], [])
    conditions.known[..., :2] = True
    made = predict(prior, conditions)
    assert np.allclose(made[:, 0, :2], motion.root[:40, :2], atol=0.01)
    assert made[:, skeleton.HEAD, 2].min() > 1.2 and np.median(made[:, skeleton.BALLS, 2].min(1)) < 0.07


def test_a_pin_draws_the_hand(prior, motion):
    free, hand = window(motion[np.zeros(48, int)], [0, 47]), skeleton.WRISTS[0]
    pins, pinned = free.pins.clone(), free.pinned.clone()
    target = np.array([0.25, -0.35, 1.3])
    pins[0, 24, hand], pinned[0, 24, hand] = torch.tensor(target), True
    misses = [
        np.linalg.norm(predict(prior, c)[24, hand] - target) for c in (free, replace(free, pins=pins, pinned=pinned))
    ]
    assert misses[1] < 0.5 * misses[0]


def test_noisy_keys_come_out_cleaner(prior, motion):
    clean = window(motion[10:58], slice(None))
    values = clean.values + 0.02 * torch.randn(clean.values.shape, generator=torch.Generator().manual_seed(0))
    pins = ft.world_positions(values)
    noisy = replace(clean, values=values, pins=pins, pinned=~clean.pinned, noise=clean.noise + 0.02)
    truth = motion[10:58].positions()
    assert np.abs(predict(prior, noisy) - truth).mean() < 0.5 * np.abs(pins[0].numpy() - truth).mean()


def test_the_shipped_weights_are_small_and_say_how_they_were_trained():
    assert SHIPPED.stat().st_size < 16 * 2**20
    with safe_open(SHIPPED, "pt") as file:
        assert json.loads(file.metadata()["recipe"])["steps"] > 1000 and json.loads(file.metadata()["validation"])
        assert file.get_tensor("write.weight").dtype == torch.float16


def test_damaged_weights_say_what_to_do(tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(SHIPPED.read_bytes()[:100_000])
    with pytest.raises(MotionFillError, match="reinstall"):
        load_prior(tmp_path / "cut.safetensors")


def test_training_learns_stops_on_time_and_resumes(tmp_path, motion):
    poses = rot.to_rotvec(motion.local_rotations())
    np.savez(tmp_path / "take.npz", offsets=motion.offsets, root=motion.root, poses=poses)
    (tmp_path / "index.csv").write_text("clip,source_fps,split\ntake,30,train\ntake,30,validation\n")
    first, second = [], []
    loop.train(tmp_path, tmp_path / "run", Recipe(0.001, batch_frames=288), first.append)
    weights = loop.train(tmp_path, tmp_path / "run", Recipe(0.08, batch_frames=288), second.append)
    assert second[0].step == first[-1].step + 1
    assert second[-1].seconds >= 4.8 and all(status.seconds < 4.8 for status in second[:-1])
    assert sum(second[-1].validation.values()) < sum(first[-1].validation.values())
    assert load_prior(weights).write.weight.any()
