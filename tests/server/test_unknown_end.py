"""A reply whose end has no known cause is never passed off as finished, or as cut off by a limit."""

import pytest
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from local_inference.testing import Output

UNKNOWN = Output("Hello there.", "unknown")
MESSAGES = [{"role": "user", "content": "Hi"}]


def test_openais_completions_say_unknown(serve):
    server = serve(*[UNKNOWN] * 3)
    client = server.client
    whole = client.chat.completions.create(model="any", messages=MESSAGES)
    with client.chat.completions.stream(model="any", messages=MESSAGES) as stream:
        streamed = stream.get_final_completion()
    for completion in (whole, streamed):
        assert (completion.choices[0].message.content, completion.choices[0].finish_reason) == (UNKNOWN.text, "unknown")
    assert server.http.post("/v1/completions", json={"prompt": "Hi"}).json()["choices"][0]["finish_reason"] == "unknown"


def test_a_response_is_incomplete_for_an_unknown_reason(serve):
    client = serve(UNKNOWN, UNKNOWN).client
    whole = client.responses.create(model="any", input="Hi")
    streamed = list(client.responses.create(model="any", input="Hi", stream=True))[-1].response
    for response in (whole, streamed):
        assert (response.output_text, response.status) == (UNKNOWN.text, "incomplete")
        assert response.incomplete_details.reason == "unknown"


def test_anthropics_message_has_no_stop_reason(serve):
    client = serve(UNKNOWN, UNKNOWN).anthropic
    whole = client.messages.create(model="any", messages=MESSAGES, max_tokens=50)
    with client.messages.stream(model="any", messages=MESSAGES, max_tokens=50) as stream:
        streamed = stream.get_final_message()
    for message in (whole, streamed):
        assert (message.content[0].text, message.stop_reason) == (UNKNOWN.text, None)


@pytest.mark.parametrize("kind", [OpenAIChatModel, OpenAIResponsesModel])
def test_a_client_that_validates_takes_it_and_does_not_call_it_a_stop(serve, monkeypatch, kind):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    provider = OpenAIProvider(base_url=f"{serve(UNKNOWN).url}/v1", api_key="unused")
    result = Agent(kind("any", provider=provider)).run_sync("Hi")
    assert (result.output, result.response.finish_reason) == (UNKNOWN.text, None)


def test_calls_before_an_unknown_end_reach_no_client(serve):
    call = Output('<tool_call>\n{"name": "pay", "arguments": {}}\n</tool_call>', "unknown")
    tools = [{"type": "function", "function": {"name": "pay", "parameters": {"type": "object"}}}]
    response = serve(call).http.post("/v1/chat/completions", json={"messages": MESSAGES, "tools": tools})
    assert response.status_code == 422
    assert "did not say why the reply ended" in response.json()["error"]["message"]
