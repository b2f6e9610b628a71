"""Several processes, workers and machines train as one process does."""

import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from guidegan_cli.errors import UsageError
from guidegan_cli.training.distributed.context import DistributedContext
from guidegan_cli.training.distributed.placement import select_training_devices
from guidegan_cli.training.distributed.torchrun import TorchrunRank
from guidegan_cli.training.trainer import Trainer
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.training import (
    FLOAT32,
    TINY,
    TINY_DEPTH,
    assert_same_gradients,
    assert_same_tensors,
    patch_before_step,
)

# Runs the command, and then saves this rank's own weights.
SAVE_WEIGHTS_SCRIPT = """
import atexit, pathlib
from guidegan_cli.checkpoints.serialization import serialize_tensors
from guidegan_cli.cli import main
from guidegan_cli.training.trainer import Trainer
train_step = Trainer.train_step
def record_weights(trainer, *args):
    losses = train_step(trainer, *args)
    pathlib.Path("own.safetensors").write_bytes(serialize_tensors(trainer.state_dict()))
    return losses
Trainer.train_step = record_weights
main()
"""


def test_two_processes_take_the_gradient_of_one_noise_included(miso_dataset, backbone_file):
    options = ["--data", miso_dataset, "--steps", 1, *TINY, *FLOAT32, "--set", f"backbone={backbone_file}"]
    for count in (1, 2):
        run_cli("train", "miso", *options, "--out", count, "--processes", count)
    assert_same_gradients("1", "2")
    alone, shared = (load_file(f"{count}/state.safetensors") for count in (1, 2))
    for key in ("discriminator/1.0.moments", "discriminator/1.5.moments"):
        torch.testing.assert_close(shared[key], alone[key], rtol=0, atol=1e-3)
    assert "must divide" in get_error_line("train", "miso", *options, "--processes", 3, status=2)


def test_a_dead_process_ends_a_run_that_then_resumes_with_another_count(depth_dataset, monkeypatch):
    options = ["train", "depth", "--data", depth_dataset, "--steps", 5, *TINY_DEPTH, *FLOAT32]
    run_cli(*options, "--out", "alone")
    with monkeypatch.context() as patch:
        patch_before_step(patch, 2, lambda _: [child.kill() for child in multiprocessing.active_children()])
        assert "process died" in get_error_line(*options, "--out", "run", "--processes", 2)
    assert run_cli_json(*options, "--resume", "--out", "run")["steps"] == 5
    first, second = (load_file(f"{directory}/model.safetensors") for directory in ("alone", "run"))
    torch.testing.assert_close(first, second, rtol=0, atol=2e-4)


def test_workers_give_the_same_run_and_name_a_bad_file_once(miso_dataset):
    shutil.copytree(miso_dataset, "data")
    Path("data/trainA/0.png").write_bytes(b"junk")
    for workers in (0, 1):
        options = ["--steps", 3, "--set", "batch_size=16", "--set", f"data.workers={workers}", "--out", workers]
        assert run_cli("train", "miso", "--data", "data", *TINY, *options).stderr.count("trainA/0.png") == 1
    assert_same_tensors("0/state.safetensors", "1/state.safetensors")


def test_two_torchrun_nodes_resume_a_run_that_only_one_can_see_and_keep_identical_weights(miso_dataset):
    run_cli("train", "miso", "--data", miso_dataset, "--steps", 2, "--out", "0/run", *TINY)
    Path("1").mkdir()
    Path("spy.py").write_text(SAVE_WEIGHTS_SCRIPT)
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = ["--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    command = ["../spy.py", "train", "miso", "--resume", "--out", "run", "--steps", "5", "--device", "cpu", "--json"]
    loopback = next(name for _, name in socket.if_nameindex() if name.lower().startswith("lo"))
    nodes = [
        subprocess.Popen(
            [sys.executable, "-m", "torch.distributed.run", *meeting, f"--node-rank={rank}", "--", *command],
            cwd=rank,
            stdout=subprocess.PIPE,
            env=os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"},
        )
        for rank in "01"
    ]
    try:
        printed = [node.communicate(timeout=240)[0] for node in nodes]
    finally:
        for node in nodes:
            node.terminate()
    assert [node.returncode for node in nodes] == [0, 0]
    assert (json.loads(printed[0])["steps"], printed[1]) == (5, b"")
    assert [path.name for path in Path("1").iterdir()] == ["own.safetensors"]
    leaders = {key: value for key, value in load_file("0/run/state.safetensors").items() if not key.startswith("best/")}
    torch.testing.assert_close(load_file("1/own.safetensors"), leaders, rtol=0, atol=0)


def test_each_process_gets_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)

    def select_indices(gpus, node=None):
        return [device.index for device in select_training_devices(None, gpus, None, node)]

    assert [
        select_indices("3,1"),
        select_indices(None),
        select_indices(None, TorchrunRank(6, 2, 8)),
        select_indices("3,1", TorchrunRank(1, 1, 2)),
    ] == [
        [3, 1],
        [0],
        [2],
        [1],
    ]
    for gpus, node in [("1,1", None), ("one", None), ("0", TorchrunRank(1, 1, 2))]:
        with pytest.raises(UsageError):
            select_indices(gpus, node)
    assert [list(DistributedContext(rank, 2).get_rows(4)) for rank in (0, 1)] == [[0, 2], [1, 3]]


@pytest.mark.parametrize("exhaust", [lambda: torch.empty(2**58), lambda: bytearray(2**60)])
def test_running_out_of_memory_says_what_to_lower(depth_dataset, monkeypatch, exhaust):
    monkeypatch.setattr(Trainer, "train_step", lambda *_: exhaust())
    assert "batch_size (now 4), or else data.crop" in get_error_line(
        "train", "depth", "--data", depth_dataset, *TINY_DEPTH
    )
