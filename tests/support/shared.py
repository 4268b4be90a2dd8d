"""Where test data lives: ours in the checkout, and outside data sets beside it."""

import json
from pathlib import Path

import pytest

OUR_DATA = Path(__file__).parents[1] / "data"
DATA = Path(__file__).parents[3] / "shared" / "data"


def read_cases(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def shared_data(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is not there")
    return path
