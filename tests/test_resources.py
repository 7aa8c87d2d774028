"""Limits on memory, and GPUs. No GPU is needed: torch's answers are stood in for."""

import subprocess
import sys
from pathlib import Path

import pytest
from optional import needs
from oracles import Literal

import bornlm
from bornlm import BornlmError, free_memory
from bornlm.training.processes import Processes
from bornlm.training.settings import TrainingSettings

MB = 10**6


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/memory.max": 90 * MB,
                "job/memory.current": 70 * MB,
                "job/memory.stat": f"anon {60 * MB}\nactive_file {4 * MB}\ninactive_file {6 * MB}",
                "job/step/memory.max": "max",
            },
        ),
        (
            "2:cpu,cpuacct:/\n1:memory:/not/visible/in/the/container",
            {
                "memory/memory.limit_in_bytes": 90 * MB,
                "memory/memory.usage_in_bytes": 70 * MB,
                "memory/memory.stat": f"total_inactive_file {10 * MB}",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_a_cgroup_allows_its_limit_less_what_it_holds(tmp_path, monkeypatch, membership, files):
    for name, contents in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{contents}\n")
    monkeypatch.setattr(free_memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(free_memory, "MEMBERSHIPS", tmp_path / "membership")
    assert free_memory.available_memory() == 30 * MB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
def test_ulimit_allows_its_limit_less_what_is_mapped():
    program = (
        "import psutil, resource; from bornlm.free_memory import available_memory;"
        f"resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + {50 * MB}] * 2);"
        "print(available_memory())"
    )
    assert 45 * MB < int(subprocess.check_output([sys.executable, "-c", program])) <= 50 * MB


@pytest.fixture
def second_of_two_gpus(monkeypatch):
    import torch

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    for name, answer in {"is_initialized": True, "get_rank": 1, "get_world_size": 2}.items():
        monkeypatch.setattr(torch.distributed, name, lambda answer=answer: answer)
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")


@needs("torch")
def test_each_process_gets_a_gpu_of_its_own(second_of_two_gpus, monkeypatch):
    for device in ("cuda", "cuda:1"):
        with Processes.join(TrainingSettings(device=device, distributed=True)) as processes:
            assert processes.device == "cuda:1"
    with pytest.raises(BornlmError, match="several processes on one GPU"):
        bornlm.train(["a b"], device="cuda:0", distributed=True)
    monkeypatch.setenv("LOCAL_RANK", "2")
    with pytest.raises(BornlmError, match="no device cuda:2; it finds only 2"):
        bornlm.train(["a b"], device="cuda", distributed=True)


@needs("torch")
def test_a_full_gpu_is_one_line(command, second_of_two_gpus, monkeypatch):
    import torch

    def full(*_, **__):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory.\nTried to allocate 2 GiB")

    monkeypatch.setattr(torch, "as_tensor", full)
    monkeypatch.setattr(torch.nn.Module, "to", full)
    Path("text").write_text("a b\nb a\n")
    Literal().model().save("model")
    trained = command("train", "text", "--device", "cuda", "-o", "new")
    assert "--seed does not repeat" in trained.err
    assert "too little free memory; lower --batch-tokens" in trained.err.splitlines()[-1]
    scored = command("score", "model", "text", "--device", "cuda")
    assert scored.err.endswith("too little free memory; free some, or use --device cpu\n")
