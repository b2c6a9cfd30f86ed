"""The runtime's names and numbers are NVIDIA's, and a kernel's printf is C's."""

import ctypes
import importlib.metadata
import platform
import re
import struct
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import halolab
from halolab.programs import building, running, tables, toolchain
from halolab.programs.console import Transcript
from halolab.programs.project import File, Project
from halolab.simulator import printing
from paths import SAMPLES

PROGRAMS = SAMPLES / "programs"  # each .h200.txt is what nvcc 13.0's build printed


def test_printf_prints_and_returns_what_a_gpus_does():
    run = halolab.run_program(PROGRAMS / "printing.cu")
    assert (run.stdout, run.messages) == ((PROGRAMS / "printing.h200.txt").read_text("utf-8"), [])


def test_a_format_that_a_gpu_lacks_gets_a_note(write):
    text = '__global__ void k() {\nprintf("%zu", sizeof(int)); }\nint main() { k<<<1, 2>>>(); cudaDeviceSynchronize(); }'
    run = halolab.run_program(write(text))
    assert (run.stdout, run.status, len(run.messages)) == ("44", 0, 1)
    assert run.messages[0].endswith("line 2: on a GPU, printf prints garbage for %zu.")


def test_a_crash_outlasts_a_reset(tmp_path):
    project = Project((File.read(PROGRAMS / "after_a_crash.cu"),))
    built, recorded = building.build(project, tmp_path), PROGRAMS / "after_a_crash.h200.txt"
    codes = {
        "null": "IllegalAddress",
        "misaligned": "MisalignedAddress",
        "assert": "Assert",
        "trap": "LaunchFailure",
    }
    for crash, code in codes.items():
        running.simulate(built, [crash], said := Transcript())
        assert said.stdout == recorded.read_text().replace("IllegalAddress", code)


def test_every_enumerator_and_flag_has_nvidias_name_and_number(tmp_path):
    files = (file for each in importlib.metadata.distributions() for file in each.files or ())
    header = next((file.locate() for file in files if file.name == "driver_types.h"), None)
    if header is None:
        pytest.skip("NVIDIA's headers are not installed")
    ours = (building.HOST / "cuda_runtime.h").read_text() + tables.header()
    enumerators = re.findall(
        r"\w+(?=\s*[=,}])", " ".join(re.findall(r"enum \w+ (\{.*?\})", ours, re.S))
    )
    names = [name for name in enumerators if not name.isdigit()]
    names += re.findall(r"#define (cuda\w+)", ours)
    assert len(names) > 200
    (tmp_path / "halolab_tables.h").write_text(tables.header())
    (tmp_path / "crt").mkdir()  # a wheel may lack it, and its types need nothing of it but these
    (tmp_path / "crt" / "host_defines.h").write_text(
        "".join(f"#define {word}\n" for word in ("__device_builtin__", "__host__", "__device__", "CUDART_CB", "__builtin_align__(n)", "__align__(n)"))
    )  # fmt: skip

    def values(included):
        lines = "".join(f'printf("{name} %lld\\n", (long long){name});\n' for name in names)
        source, program = tmp_path / "show.cpp", tmp_path / "show"
        source.write_text(f'#include <stdio.h>\n#include "{included}"\nint main() {{\n{lines}}}')
        flags = ["-w", "-std=gnu++17", f"-I{tmp_path}", source, "-o", program]
        subprocess.run([*toolchain.host_compiler().command, *flags], check=True)
        return subprocess.check_output(program, text=True).splitlines()

    assert values(building.HOST / "cuda_runtime.h") == values(header)


def test_each_property_answers_the_attribute_that_it_names():
    named = {name for each in tables.PROPERTIES for name in each.attributes}
    assert named <= set(re.findall(r"cudaDevAttr(\w+)", tables.header()))


@st.composite
def conversions(draw):
    letter = draw(st.sampled_from("diuoxXfFeEgGaA"))
    flags = "".join(draw(st.sets(st.sampled_from("-+ #0"))))
    width = draw(st.sampled_from(["", "1", "9", "30"]))
    precision = draw(st.sampled_from(["", ".", ".0", ".1", ".5", ".20"]))
    if letter in "diuoxX":
        length = draw(st.sampled_from(["", "h", "l", "ll"]))
        value = draw(st.one_of(st.integers(-9, 9), st.integers(-(2**63), 2**63 - 1)))
        passed = ctypes.c_longlong(value)
    else:
        length, passed = "", ctypes.c_double(draw(st.floats()))
    return f"[%{flags}{width}{precision}{length}{letter}]".encode(), passed


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="C leaves some forms to the library")
@settings(max_examples=300)
@given(conversions())
def test_formats_are_those_of_the_c_library(conversion):
    template, value = conversion
    expected, memory = ctypes.create_string_buffer(512), bytes(8) + bytes(value) + template
    ctypes.CDLL(None).snprintf(expected, 512, template, value)
    call = printing.PrintfCall(lambda address, size: memory[address : address + size], 16, 8)
    assert (call.text, call.result) == (expected.value, 1)


def test_widths_from_arguments_long_strings_and_the_result():
    text = "é".encode() * 3000
    memory = (
        b"\0%*d|%.*f|%3.2s|%s%%\0".ljust(32) + struct.pack("iiidQQ", -4, 7, -1, 0.5, 72, 72) + text
    )
    call = printing.PrintfCall(lambda address, size: memory[address : address + size], 1, 32)
    assert (call.text, call.result) == ("7   |0.500000| é|".encode() + text + b"%", 6)
