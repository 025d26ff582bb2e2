"""The choice among the builds of a kernel."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from pybas.numerics import _cpu, simd
from pybas.numerics._special import log_2f1

CPU_INFO = Path("/proc/cpuinfo")


@pytest.mark.skipif(not CPU_INFO.exists(), reason="only Linux lists the processor's flags")
def test_the_processor_says_what_linux_says():
    flags = set(CPU_INFO.read_text().split())
    needs = {"avx2": {"avx2", "fma"}, "avx512": {"avx512f", "avx512dq", "avx512vl"}}
    assert _cpu.instruction_sets() == ["baseline", *(n for n in needs if needs[n] <= flags)]


def test_a_build_that_is_absent_is_passed_over(monkeypatch):
    monkeypatch.setattr(simd, "instruction_sets", lambda: ["baseline", "avx2", "avx512"])
    monkeypatch.setattr(simd, "find_spec", lambda name: "avx" not in name and find_spec(name))
    assert simd.supported_instruction_sets() == ["baseline"]


def test_each_build_leads_back_to_the_baseline(instruction_set):
    chosen = simd.fastest(log_2f1)
    assert (chosen is log_2f1) == (simd.instruction_set() == "baseline")
    assert simd.baseline(chosen) is log_2f1
