"""What is being examined, with the facts that several checks share."""

from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path

from local_inference.core.errors import LocalInferenceError
from local_inference.delivery.resolve import find_model
from local_inference.doctor.probe import (
    HeaderFacts,
    NativeFacts,
    ProbeError,
    ask,
    litert_model_facts,
    litert_version,
    model_facts,
    native_facts,
)
from local_inference.doctor.report import DISTRIBUTION, Skip


@dataclass
class Subject:
    """A fact that is not to be had raises Skip. Its `_or_error` twin is for the one check that reports why."""

    model_name: str | None
    verify_natives: bool

    @cached_property
    def distribution(self) -> metadata.Distribution:
        try:
            return metadata.distribution(DISTRIBUTION)
        except metadata.PackageNotFoundError:
            raise Skip("The package was not installed by pip or its like, so there is no record of it.") from None

    @cached_property
    def native_or_error(self) -> NativeFacts | ProbeError:
        try:
            return ask(native_facts)
        except ProbeError as error:
            return error

    @property
    def native(self) -> NativeFacts:
        if isinstance(self.native_or_error, ProbeError):
            raise Skip("The native library did not load.")
        return self.native_or_error

    @cached_property
    def litert_or_error(self) -> str | ProbeError:
        """The version of LiteRT-LM."""
        try:
            return ask(litert_version)
        except ProbeError as error:
            return error

    @property
    def model(self) -> str:
        if self.model_name is None:
            raise Skip("No model was named with --model.")
        return self.model_name

    @cached_property
    def model_path_or_error(self) -> Path | LocalInferenceError | None:
        """None for a model that is not on disk yet."""
        try:
            return find_model(self.model)
        except LocalInferenceError as error:
            return error

    @property
    def runs_on_litert(self) -> bool:
        from local_inference.engine.open import is_litert

        return self.model_name is not None and is_litert(self.model_name)

    @cached_property
    def header_or_error(self) -> HeaderFacts | ProbeError:
        if not isinstance(self.model_path_or_error, Path):
            raise Skip("The model's file is not here.")
        if not self.runs_on_litert and isinstance(self.native_or_error, ProbeError):
            raise Skip(f"{self.model_path_or_error} cannot be read, since the native library did not load.")
        try:
            return ask(litert_model_facts if self.runs_on_litert else model_facts, str(self.model_path_or_error))
        except ProbeError as error:
            return error

    @property
    def header(self) -> HeaderFacts:
        if isinstance(self.header_or_error, ProbeError):
            raise Skip("The model's file did not load.")
        return self.header_or_error
