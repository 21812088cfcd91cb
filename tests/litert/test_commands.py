"""A .litertlm file in the commands, the server and the doctor."""

import json
import sys

import openai
import pytest
from tiny_litertlm import END

from local_inference import Assistant
from local_inference.cli.main import main
from local_inference.doctor import installation, model, probe
from local_inference.doctor.report import Skip
from local_inference.doctor.subject import Subject
from local_inference.server import create_app, running

TOOLS = '''
from local_inference import tool

@tool
def pay(amount: int) -> str:
    """Pay an amount."""
    return "done"
'''


def test_run_with_tools(caller, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    tools = tmp_path / "litert_tools.py"
    tools.write_text(TOOLS)
    assert main(["run", str(caller()), "Pay 25.", "--tools", str(tools), "--json"]) == 0
    output = capfd.readouterr()
    report = json.loads(output.out)
    assert (report["text"], report["tool_calls"][0]["result"], output.err) == ("Paid.", "done", "")


def test_run_passes_an_unknown_end_on(write, no_room, capsys):
    assert main(["run", str(write()), "Hi", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["finish_reason"] == "unknown"


def test_batch_takes_one_slot_unless_it_is_told_otherwise(write, tmp_path, capsys):
    lines = tmp_path / "lines.jsonl"
    lines.write_text('"One"\n"Two"\n')
    assert main(["batch", str(write()), str(lines)]) == 0
    assert [json.loads(line)["text"] for line in capsys.readouterr().out.splitlines()] == ["Hello there."] * 2
    assert main(["batch", str(write()), str(lines), "--slots", "4"]) != 0
    assert "cannot take slots=4" in capsys.readouterr().err


def test_bench_check_and_the_commands_that_cannot_work(write, capsys):
    path = str(write())
    assert main(["bench", path, "--prompt-tokens", "40", "--new-tokens", "4", "--rounds", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["decode_rate"][0] > 0
    main(["check", path])
    assert "pass  speeds" in capsys.readouterr().out
    for command, name in ((["embed", path, "text"], "embed()"), (["calibrate", path], "call_odds")):
        assert main(command) != 0
        assert name in capsys.readouterr().err


def test_a_reply_can_be_written_again(write):
    with Assistant(write(), threads=1) as assistant:
        assistant.send("Hi")
        outcome = assistant.regenerate()
    assert (outcome.reply, outcome.error) == ("Hello there.", None)


def test_the_server_streams_counts_and_refuses(write, load, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    engine = load(write(["\n", "Hello", " there", ".", END]))
    fields = {"model": "any", "messages": [{"role": "user", "content": "Hi"}]}
    with running(create_app(engine)) as url, openai.OpenAI(base_url=f"{url}/v1", api_key="unused") as client:
        with client.chat.completions.stream(**fields, stream_options={"include_usage": True}) as stream:
            whole = stream.get_final_completion()
        cut = client.chat.completions.create(**fields, max_tokens=2)
        with pytest.raises(openai.BadRequestError, match="frequency_penalty"):
            client.chat.completions.create(**fields, frequency_penalty=0.5)
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == ("Hello there.", "stop")
    assert (cut.choices[0].message.content, cut.choices[0].finish_reason) == ("Hello there", "length")
    assert (whole.usage.completion_tokens, cut.usage.completion_tokens) == (4, 2)


def test_the_doctor_reports_the_runtime_and_the_file_and_writes_nothing(write, cache):
    subject = Subject(str(write()), verify_natives=False)
    findings = [check(subject) for check in (installation.litert, model.file, model.family, model.fit, model.runtime)]
    assert [finding.status for finding in findings] == ["ok"] * 5
    assert "hermes syntax" in findings[2].found
    assert "LiteRT-LM" in findings[4].found
    assert not cache.exists()


def test_the_doctor_warns_of_unknown_ends_and_finds_damage(write, no_room):
    path = write()
    finding = model.runtime(Subject(str(path), verify_natives=False))
    assert finding.status == "warning"
    assert "no tools" in finding.found
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut short" in model.file(Subject(str(path), verify_natives=False)).found


def test_a_missing_extra_is_an_error_only_for_a_model_that_needs_it(write, monkeypatch):
    monkeypatch.setattr(probe, "FROZEN", True)  # It then asks in this process.
    monkeypatch.setattr(installation, "installed_version", lambda _: None)
    monkeypatch.setitem(sys.modules, "local_inference.engine.litert.engine", None)
    with pytest.raises(Skip, match="not installed"):
        installation.litert(Subject(None, verify_natives=False))
    finding = installation.litert(Subject(str(write()), verify_natives=False))
    assert (finding.status, finding.fix) == ("error", 'Run: pip install "local-inference[litert]"')
