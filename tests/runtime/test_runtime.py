import time
from dataclasses import dataclass

from genoscan.runtime import budget
from genoscan.runtime.executor import BASE_MEMORY, Runtime


def test_the_tightest_limit_wins(tmp_path, monkeypatch):
    (tmp_path / "job" / "step").mkdir(parents=True)
    files = {
        "membership": "0::/job/step",
        "job/memory.max": "800000000",
        "job/step/memory.max": "max",
        "job/cpu.max": "50000 100000",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(budget, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(budget, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    assert (budget.allocated_threads(), budget.allocated_memory()) == (1, 800_000_000)
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "500")
    assert budget.allocated_memory() == 500 << 20


def test_memory_limits_the_workers():
    assert Runtime(threads=8, memory=BASE_MEMORY + 250).workers(100) == 2


@dataclass
class Unit:
    size: int


def test_results_come_in_order_and_do_not_pile_up():
    started = []

    def task(unit):
        started.append(unit.size)
        time.sleep(0.002 * (unit.size % 3))
        return unit.size

    results = Runtime(threads=3).map(task, map(Unit, range(40)), label="", total=780, unit_memory=1)
    for expected, result in zip(range(40), results, strict=True):
        assert result == expected
        assert max(started) <= expected + 6
