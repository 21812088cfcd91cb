"""The test that every wheel must pass on its own platform: a real model calls a function and reads its result."""

from local_inference import Assistant, ChatModel, tool


def test_granite_calls_a_function_and_answers_from_its_result(tool_model_path):
    asked = []

    @tool
    def temperature(city: str) -> str:
        """Get the temperature in a city."""
        asked.append(city)
        return "23 degrees"

    with (
        ChatModel(tool_model_path, threads=1, context_tokens=1024, prefix_store=False, idle_prefill=False) as model,
        Assistant(model, tools=[temperature], context_line=False, max_tokens=40) as assistant,
    ):
        outcome = assistant.send("What is the temperature in Rome?")
        info = model.engine.info
    print(info.backend, info.kernels, info.cpu_features, asked, outcome.reply)
    assert (outcome.error, asked) == (None, ["Rome"])
    assert "23" in outcome.reply
