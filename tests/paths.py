"""Where the tests' own files are."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "tests/samples"  # CUDA in learners' styles, with what a GPU made of it
