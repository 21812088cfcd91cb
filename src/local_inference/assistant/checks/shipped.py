"""The weights and the labelled requests that come with the package. The scripts in `benchmarks/` fit the weights."""

import json
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def shipped(name: str) -> Any:
    return json.loads(files(__package__).joinpath(name).read_bytes())
