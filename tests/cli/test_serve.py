import os
import re
import signal
import subprocess
import sys
from itertools import islice

import httpx2
import pytest

from local_inference.cli.main import main


def test_a_public_address_is_refused_before_any_model_is_looked_for(capsys, monkeypatch):
    monkeypatch.delenv("LOCAL_INFERENCE_API_KEY", raising=False)
    assert main(["serve", "absent.gguf", "--host", "0.0.0.0"]) == 1
    assert "needs an API key" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="Windows has no SIGTERM to catch.")
def test_sigterm_lets_an_open_reply_finish(model_path, tmp_path):
    command = [sys.executable, "-m", "local_inference", "serve", str(model_path), "--port", "0", "--threads", "1"]
    environment = {**os.environ, "LOCAL_INFERENCE_API_KEY": "key", "LOCAL_INFERENCE_CACHE": str(tmp_path)}
    messages = [{"role": "system", "content": "A private rule. " * 20}, {"role": "user", "content": "Tell a story."}]
    body = {"messages": messages, "stream": True, "max_tokens": 20}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/v1", process.stderr.readline())[0]
            with httpx2.Client(base_url=url, timeout=120, trust_env=False) as client:
                assert client.get("/models").status_code == 401
                client.headers["authorization"] = "Bearer key"
                with client.stream("POST", "/chat/completions", json=body) as response:
                    process.send_signal(signal.SIGTERM)
                    assert response.read().endswith(b"data: [DONE]\n\n")
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot send a child Ctrl-C.")
def test_a_second_ctrl_c_ends_an_open_reply_without_a_traceback(model_path):
    command = [sys.executable, "-m", "local_inference", "serve", str(model_path), "--port", "0", "--threads", "1"]
    endless = {"prompt": "a", "stream": True, "max_tokens": 4000, "logit_bias": {"0": -100, "2": -100}}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/v1", process.stderr.readline())[0]
            with httpx2.stream("POST", f"{url}/completions", json=endless, timeout=120, trust_env=False) as response:
                lines = filter(None, response.iter_lines())
                process.send_signal(signal.SIGTERM)
                list(islice(lines, 20))
                process.send_signal(signal.SIGINT)
                assert "shutting_down" in list(lines)[-1]
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()
