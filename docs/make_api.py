"""Writes api.md from the signatures and docstrings of the public names."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import local_inference
import local_inference.assistant
import local_inference.testing

HEAD = "# API reference\n\nGenerated from the source by `docs/make_api.py`.\n"


def signature(name: str, function: object) -> str:
    text = re.sub(r"\(self(, )?", "(", str(inspect.signature(function)))
    # Annotations print as quoted text or with their modules, depending on how they were written.
    text = re.sub(r"""(: |-> )(?:'([^']*)'|"([^"]*)")""", lambda match: match[1] + (match[2] or match[3] or ""), text)
    return name + re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Z])| at 0x\w+", "", text)


def own_doc(thing: object) -> str:
    doc = inspect.getdoc(thing) or ""
    # Dataclasses and named tuples write their signature where there is no docstring.
    return "" if doc.startswith(f"{getattr(thing, '__name__', '')}(") else doc


def members(cls: type) -> Iterator[str]:
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("local_inference")]
    for name in dict.fromkeys(name for base in ours for name in vars(base) if not name.startswith("_")):
        member = getattr(cls, name)
        if inspect.isroutine(member) and callable(member):
            heading = "async " * inspect.iscoroutinefunction(member) + signature(name, member)
        elif isinstance(member, property):
            heading = name
        else:
            continue
        yield f"- `{heading}` {' '.join(own_doc(member).split())}".rstrip()


def entry(name: str, thing: object) -> Iterator[str]:
    yield f"### {name}"
    if not (inspect.isclass(thing) or inspect.isfunction(thing)):
        yield "A text constant." if isinstance(thing, str) else f"`{re.sub(r'(?:[a-z_]+[.])+', '', str(thing))}`"
    elif inspect.isclass(thing) and issubclass(thing, BaseException):
        yield f"Subclass of {', '.join(f'`{base.__name__}`' for base in thing.__bases__)}. {own_doc(thing)}"
    else:
        yield from (f"`{signature(name, thing)}`", own_doc(thing))
        yield "\n".join(members(thing)) if inspect.isclass(thing) else ""


def render() -> str:
    parts = []
    for module in (local_inference, local_inference.assistant, local_inference.testing):
        parts.append(f"## {module.__name__}")
        parts += [part for name in sorted(module.__all__, key=str.lower) for part in entry(name, getattr(module, name))]
    return HEAD + "".join(f"\n{part}\n" for part in parts if part)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(render(), "utf-8")
