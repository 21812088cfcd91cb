"""A model's own weights for the confidence of its calls: where they are kept, and how they are measured."""

import json
import logging
import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import asdict, astuple, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pydantic
import xxhash

from local_inference.assistant.checks.confidence import Signals, written_calls
from local_inference.assistant.checks.routing import Route
from local_inference.assistant.checks.shipped import shipped
from local_inference.chat.messages import as_messages
from local_inference.chat.model import ChatModel
from local_inference.chat.tools import as_tools
from local_inference.core.errors import GenerationError
from local_inference.engine.contract import EngineInfo
from local_inference.system.files import atomic_write, data_folder

_MAX_CALL_TOKENS = 96
# A call is tried at odds this far below those of any right call, since other apps give other odds.
_ODDS_MARGIN = 3.0
_LEAST_ODDS = (-20.0, -5.0)
_RIDGE = 8.0
# Most messages to an app ask for something, and most of the labelled ones do not.
_RIGHT_CALL_WEIGHT = 1.5
_NEWTON_STEPS = 25
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibration:
    """The `weights` of a model's signals. It is made to try a call when its log odds for one reach `least_odds`.

    `usual_odds` are those of its right calls, and stand in where the model had no choice but to call.
    A change whose tool the message does not name runs unasked only with a confidence of at least `sure`.
    """

    weights: Signals
    least_odds: float
    usual_odds: float
    sure: float = 0.8

    @property
    def is_measured(self) -> bool:
        return self != CAUTIOUS


# Those of the best model that was measured, with more weight on its own odds and less on the request's words.
_CAUTIOUS_WEIGHTS = Signals(
    odds=0.2,
    name=1.2,
    values=0.7,
    rival=-2.0,
    route=0.7,
    lookup=1.2,
    cover=0.7,
    copied=0.5,
    figures=0.2,
    record=0.7,
    unsaid=-1.4,
    misfit=-1.5,
    repeated=-2.4,
    courtesy=-3.0,
    few=-1.5,
    odds_if_few=0.3,
    route_if_few=-0.4,
    question_if_few=0.0,
    quote_if_few=0.5,
    constant=2.0,
)
CAUTIOUS = Calibration(_CAUTIOUS_WEIGHTS, least_odds=0, usual_odds=3)
"""For a model that was not measured. It may be far wiser than the words, so they bring on no change by themselves."""


@dataclass(frozen=True)
class Trial:
    """A labelled request, with the call that the model wrote when it had to."""

    is_right: bool
    signals: Signals
    weight: float = 1.0


def calibration_for(info: EngineInfo) -> Calibration:
    """The user's own for this model, or else the catalog's, or else the cautious one."""
    path = path_for(info)
    if path.exists():
        try:
            return pydantic.TypeAdapter(Calibration).validate_python(json.loads(path.read_bytes()))
        except (OSError, ValueError) as error:
            _log.warning("%s cannot be read, and is not used. Calibrate the model again. %s", path, error)
    if known := shipped("calibrations.json").get(info.name):
        return Calibration(**known | {"weights": Signals(**known["weights"])})
    return CAUTIOUS


def path_for(info: EngineInfo) -> Path:
    """A fine-tune often keeps its base's name, so the file's name and size count too."""
    file = Path(info.path)
    size = file.stat().st_size if file.is_file() else 0
    key = xxhash.xxh64_hexdigest(f"{info.name!r} {file.name!r} {size}".encode())
    return data_folder() / "calibrations" / f"{key}.json"


def save(calibration: Calibration, info: EngineInfo) -> Path:
    path = path_for(info)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(as_json(calibration).encode())
    return path


def as_json(calibration: Calibration) -> str:
    return json.dumps(asdict(calibration))


def run_trials(model: ChatModel, progress: Callable[[int, int], object] | None = None) -> list[Trial]:
    """Have the model write a call for each of the labelled requests. No tool runs."""
    requests = list(_labelled_requests())
    trials = []
    for count, (messages, declarations, wanted) in enumerate(requests, 1):
        tools = as_tools(declarations)
        result = model.chat(
            messages,
            tools=tools,
            call_odds=-math.inf,
            max_calls=1,
            max_tokens=_MAX_CALL_TOKENS,
            explain=False,
            anticipate=False,
            store_prefix=False,
        )
        if result.certainty and result.tool_calls:
            written = written_calls(result, tools)[0]
            read = as_messages(messages)
            signals = written.signals(result.certainty.odds, Route(read[-1].content, read, tools, datetime.now()), read)
            trials.append(Trial(written.call.name == wanted, signals))
        if progress:
            progress(count, len(requests))
    return trials


def fit(trials: list[Trial]) -> Calibration:
    """Held near the cautious weights, so that a few requests cannot give it odd ones."""
    right = [trial.signals.odds for trial in trials if trial.is_right]
    if not right or len(right) == len(trials):
        raise GenerationError("This model cannot be calibrated: it wrote no right call, or no wrong one.")
    weighted = [replace(trial, weight=_RIGHT_CALL_WEIGHT) if trial.is_right else trial for trial in trials]
    lowest, highest = _LEAST_ODDS
    least_odds = max(lowest, min(min(right) - _ODDS_MARGIN, highest))
    weights = regress(weighted, CAUTIOUS.weights, _RIDGE)
    return Calibration(weights, round(least_odds, 2), round(statistics.median(right), 2))


def regress(trials: list[Trial], prior: Signals, ridge: float) -> Signals:
    """Logistic regression, with weights that are drawn to the `prior` ones as firmly as `ridge` says."""
    import numpy as np  # An assistant that only reads its calibration starts sooner without it.

    signals = np.array([astuple(trial.signals) for trial in trials])
    labels = np.array([trial.is_right for trial in trials], float)
    counts = np.array([trial.weight for trial in trials])
    start = np.array(astuple(prior), float)
    # The odds have a wider range than the other signals, and the constant differs most among models.
    pull = ridge * np.array([5, *[1] * (len(start) - 2), 0.1])
    weights = np.zeros_like(start)
    for _ in range(_NEWTON_STEPS):
        chances = (1 + np.tanh(signals @ weights / 2)) / 2
        slope = signals.T @ (counts * (chances - labels)) + pull * (weights - start)
        curvature = (signals.T * counts * chances * (1 - chances)) @ signals + np.diag(pull)
        weights -= np.linalg.solve(curvature, slope)
    return Signals(*weights.round(2).tolist())


def _labelled_requests() -> Iterator[tuple[list[dict[str, Any]], list[dict[str, Any]], str | None]]:
    for app in shipped("requests.json"):
        system = [{"role": "system", "content": app["system"]}] if app["system"] else []
        for group in app["groups"]:
            for request, wanted in group["requests"].items():
                yield [*system, *group["earlier"], {"role": "user", "content": request}], app["tools"], wanted
