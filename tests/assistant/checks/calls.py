from local_inference import ToolCall


def call(tool_name, /, **arguments):
    return ToolCall(tool_name, arguments)
