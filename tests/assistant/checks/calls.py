from local_inference import ToolCall
from local_inference.testing import Says


def call(tool_name, /, **arguments):
    return ToolCall(tool_name, arguments)


def weighed(*calls, odds=9):
    """A script's line with odds, so that its calls get a confidence."""
    return Says(calls=list(calls), odds=odds)
