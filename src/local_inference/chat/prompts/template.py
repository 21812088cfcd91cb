"""A chat template, compiled as transformers compiles it."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cache, partial
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser

from local_inference.chat.errors import TemplateError
from local_inference.chat.prompts.budget import BUDGET, Budget
from local_inference.chat.prompts.sandbox import Sandbox
from local_inference.core import exact_json
from local_inference.core.checks import encode_text

MAX_TEMPLATE_BYTES = 1 << 17
_MAX_TIME_FORMAT = 256
_SEARCHES = {"count", "endswith", "find", "index", "partition", "removeprefix", "removesuffix", "replace", "rfind"}
_SEARCHES |= {"rindex", "rpartition", "rsplit", "split", "startswith"}
_COMMAND = re.compile(r"/[a-z_]+")


class Template:
    """An untrusted template. Whatever goes wrong in it is a `TemplateError`."""

    def __init__(self, text: str) -> None:
        if len(encode_text("A chat template", text)) > MAX_TEMPLATE_BYTES:
            raise TemplateError(f"The chat template is over the limit of {MAX_TEMPLATE_BYTES:,} bytes.")
        self.text = text
        sandbox = _sandbox()
        try:
            tree = sandbox.parse(text)
            self.names = frozenset(name.name for name in tree.find_all(nodes.Name))
            self.sought_texts = frozenset(_sought_texts(tree))
            self._compiled = sandbox.from_string(sandbox.metered(tree))
        except jinja2.TemplateSyntaxError as error:
            raise TemplateError(f"The chat template is broken at line {error.lineno}: {error.message}") from None
        except (RecursionError, SyntaxError, MemoryError, ValueError):
            raise TemplateError("The chat template is nested too deeply, or holds too long a number.") from None

    def render(self, variables: Mapping[str, Any], now: datetime) -> str:
        functions = {"raise_exception": _raise_exception, "strftime_now": partial(_strftime, now)}
        token = BUDGET.set(Budget())
        try:
            return self._compiled.render(variables, **functions)
        except TemplateError:
            raise
        except Exception as error:
            raise TemplateError(f"The chat template failed: {type(error).__name__}: {error!s:.500}") from error
        finally:
            BUDGET.reset(token)


def _sought_texts(tree: nodes.Template) -> Iterator[str]:
    """The texts that the template looks for in others, and its words such as /think, however it uses them."""
    searched: list[nodes.Expr] = []
    for node in tree.find_all((nodes.Compare, nodes.Call, nodes.Filter, nodes.Const)):
        match node:
            case nodes.Compare(expr=sought, ops=[nodes.Operand(op="in" | "notin")]):
                searched.append(sought)
            case nodes.Call(node=nodes.Getattr(attr=name), args=[sought, *_]) if name in _SEARCHES:
                searched += sought.items if isinstance(sought, nodes.Tuple) else [sought]
            case nodes.Filter(name="replace", args=[sought, *_]):
                searched.append(sought)
            case nodes.Const(value=str(word)) if _COMMAND.fullmatch(word):
                yield word
    yield from (node.value for node in searched if isinstance(node, nodes.Const) and isinstance(node.value, str))


class _GenerationBlock(Extension):
    """`{% generation %}` marks the text that training learns from. It changes nothing in a prompt."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


@cache
def _sandbox() -> Sandbox:
    filters: dict[str, Any] = {"tojson": _to_json, "from_json": exact_json.loads}
    return Sandbox(filters, trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationBlock, loopcontrols])


def _to_json(
    x: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, *, sort_keys: bool = False
) -> str:
    return exact_json.dumps(x, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def _raise_exception(message: object) -> NoReturn:
    raise TemplateError(f"The chat template refused the conversation: {message!s:.500}")


def _strftime(now: datetime, pattern: str) -> str:
    if len(pattern) > _MAX_TIME_FORMAT:
        raise TemplateError(f"The chat template has a time format of over {_MAX_TIME_FORMAT} characters.")

    # Windows has no `%-d`, and its Python fails on a pattern with characters from outside the code page.
    def field(match: re.Match[str]) -> str:
        text = now.strftime(f"%{match['code']}")
        return re.sub(r"^[0 ]+(?=\d+$)", "", text) if match["unpadded"] else text

    return re.sub(r"%(?P<unpadded>-?)(?P<code>[_^#0EO:]*[A-Za-z%])", field, pattern)
