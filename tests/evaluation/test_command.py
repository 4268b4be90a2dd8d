from contextlib import redirect_stdout
from io import StringIO

import pytest

from tests.evaluation.__main__ import main
from tests.evaluation.tasks import weather
from tests.support.model import FakeModel


@pytest.fixture
def endpoint(monkeypatch):
    with FakeModel() as model:
        monkeypatch.setenv("DEEPSEEK_API_KEY", model.api_key)
        monkeypatch.setenv("DEEPSEEK_API_BASE", model.base_url)
        yield model


def test_it_reports_each_task_and_the_totals_of_the_configured_endpoint(endpoint):
    endpoint.script(weather("Paris"), "It is 15 °C.", "大概 30 度。")

    # Not capsys: DBOS would keep its stream, and trip over it once it is closed.
    with redirect_stdout(StringIO()) as printed:
        code = main(["--only", "weather-*-now", "--model", "tiny", "--disable", "kill_connection", "--show"])

    shown = printed.getvalue()
    rows = [line.split()[:6] for line in shown.splitlines()]
    assert code == 1
    assert ["weather-en-now", "pass", "2", "200", "128", "40"] in rows
    assert ["weather-zh-now", "FAIL", "1", "100", "64", "20"] in rows
    assert ["all", "1/2", "3", "300", "192", "60"] in rows
    assert "Model: tiny. Expected results are model-labelled." in shown
    assert "| assistant: It is 15 °C." in shown
    assert {request["model"] for request in endpoint.requests} == {"tiny"}
    assert "kill_connection" not in str(endpoint.requests)


def test_without_a_key_it_says_so_and_fails(endpoint, monkeypatch, capsys):
    monkeypatch.delenv("DEEPSEEK_API_KEY")

    assert main([]) == 2
    assert "No model is configured" in capsys.readouterr().err
    assert endpoint.requests == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--only", "weather-en-now", "wether"], "no task wether"), (["--timeout", "soon"], "model.timeout")],
)
def test_a_wrong_option_is_refused_before_any_tokens_are_spent(endpoint, capsys, arguments, words):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)

    assert words in capsys.readouterr().err
    assert endpoint.requests == []
