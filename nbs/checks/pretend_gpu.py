"""What pretend_gpu.ipynb runs on a pretend GPU: `every-recipe FOLDER`, `cells NOTEBOOK`, or a command of cmm."""

import json
import os
import re
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import timm
import torch
from pytest import approx
from torch.utils._python_dispatch import TorchDispatchMode

from cmm_nb.api import RECIPES, evaluate, generate, load, train
from cmm_nb.best.box_recipe import BoxRecipe
from cmm_nb.best.clevr_recipe import TINY_RUN, ObjectRecipe
from cmm_nb.cli import main
from cmm_nb.errors import refused
from cmm_nb.experiments.precision import check_precision
from cmm_nb.experiments.rows import SMOKE
from cmm_nb.experiments.study import Study
from cmm_nb.synth.toys import toy_nlvr, toy_table
from cmm_nb.training.graph import GraphStep
from cmm_nb.training.step import TrainingStep

GPU = torch.device("cuda:0")


class NoHostReads(TorchDispatchMode):
    """Fails on an operation that would make the host wait for the GPU, and on a float16 result."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        on_gpu = any(isinstance(x, torch.Tensor) and x.is_cuda for x in args)
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags)
        assert not (on_gpu and waits and operation.__name__ != "index.Tensor"), operation
        made_half = getattr(result, "dtype", None) == torch.float16 and args[0].dtype != torch.float16
        assert not made_half, operation
        return result


def watched(update):
    def call(self, batch):
        with NoHostReads():
            return update(self, batch)

    return call


def make_data(folder):
    clevr = generate(folder / "clevr", 8, size=(48, 32), device="cuda", workers=1)
    for split in "train", "val":
        questions = (clevr / f"questions/CLEVR_{split}_questions.json").read_text()
        (clevr / f"CLEVR-Humans-{split}.json").write_text(questions)
    return {"clevr": clevr, "nlvr": toy_nlvr(folder / "nlvr", 4), "table": toy_table(folder / "table", 8)}


def tiny(recipe, backbone):
    """Settings for an epoch of a few batches of one shape."""
    settings = SMOKE | {"batch_size": 4, "epochs": 8, "lr": 2e-4}  # a higher rate soon magnifies rounding
    if isinstance(recipe, ObjectRecipe):
        return settings | TINY_RUN
    if isinstance(recipe, BoxRecipe):
        return settings | {"generated": 16, "detector_channels": (4, 4, 4), "drawn": 2}
    if recipe.images.backbone:
        return settings | {"backbone": backbone, "image_size": 32}
    if recipe.settings().get("generated"):
        return settings | {"generated": 16, "stem_channels": (4, 4)}
    return settings | {"image_size": 16 if recipe.model.strided_stem or recipe.model.edge_stem else (4, 8)}


def check_recipe(name, data, settings, folder):
    def run(where, batches, **options):
        return train(data, name, folder / f"{name}-{where}", max_batches=batches, **settings, **options)

    with patch.object(TrainingStep, "update", watched(TrainingStep.update)):
        run("ordinary", 1)
    ordinary = run("ordinary", 6)
    assert ordinary.history.hardware == ["pretend"] and ordinary.history.batches == 6

    scores = evaluate(ordinary, data)
    image, question = scores.answered.split.images[0], scores.examples.question[0]
    answer = load(ordinary).ask(image, question)
    assert max(answer.probabilities.values()) == approx(scores.examples.probability[0], abs=1e-2), name
    assert answer.trace is None or answer.figure().render()

    with patch.object(GraphStep, "record", autospec=True, side_effect=GraphStep.record) as record:
        replayed = run("graph", 6, cuda_graph=True)
    losses = [[loss for _, loss in each.history.losses] for each in (ordinary, replayed)]
    assert losses[1] == approx(losses[0], rel=0.05, abs=0.02), (name, losses)
    return record.called


def recipes(folder):
    data = make_data(folder)
    torch.manual_seed(0)
    torch.save(timm.create_model("test_resnet").state_dict(), backbone := folder / "test_resnet.pth")
    graphed = {
        name: check_recipe(name, data[recipe.reader], tiny(recipe, backbone), folder)
        for name, recipe in RECIPES.items()
    }
    assert all(graphed[name] for name in ("nlvr-paper", "nlvr-grid", "nlvr-best", "clevr-paper", "clevr-best")), graphed

    for reader in "nlvr", "clevr":
        assert Study(reader, None, "smoke", device="cuda").run([f"{reader}-film"]) == []

    def lose_the_update(self, batch):  # as a graph that is recorded on the wrong stream does
        return torch.zeros(2, device=GPU)

    settings = tiny(RECIPES["nlvr-paper"], None) | {"epochs": 1000}  # long enough for the graph to be the default
    with patch.object(TrainingStep, "update", lose_the_update), refused("left the weights unchanged"):
        train(data["nlvr"], "nlvr-paper", folder / "empty", **settings)


def cells(path):
    os.chdir(path.parent)
    space = {"__name__": "__main__"}
    sources = ["".join(c["source"]) for c in json.loads(path.read_bytes())["cells"] if c["cell_type"] == "code"]
    for source in sources:
        if re.match(r"# ?\| ?(slow|eval: false)", source):
            continue
        if "check_precision" in space and re.match(r"# ?\| ?cuda", source):  # the paper's sizes would take an hour
            space["NLVR_PAPER"] = space["CLEVR_PAPER"] = space["small"]
            space["check_precision"] = partial(space["check_precision"], steps=6)
        exec(source, space)


def check_steadily(recipe, device):
    """In a tiny model, which of two roundings is the closer is luck. At these sizes it no longer is."""
    sizes = {"channels": 32, "language_dim": 64, "embedding": 16, "projection_dim": 64, "hidden_dim": 128}
    return check_precision(recipe.set(**sizes, batch_size=256, image_size=6, padded_length=10), device, steps=6)


if __name__ == "__main__":
    torch.backends.mkldnn.enabled = False  # its LSTM, which stands in for cuDNN's, cannot be replayed
    if job := {"every-recipe": recipes, "cells": cells}.get(sys.argv[1]):
        job(Path(sys.argv[2]))
    else:
        with patch("cmm_nb.experiments.precision.check_precision", check_steadily):
            main()
