from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

import pytest

from tests.evaluation.__main__ import main
from tests.evaluation.held_out import HELD_OUT
from tests.evaluation.tasks import weather
from tests.support.model import FakeModel, status


@pytest.fixture
def endpoint(monkeypatch):
    with FakeModel() as model:
        monkeypatch.setenv("DEEPSEEK_API_KEY", model.api_key)
        monkeypatch.setenv("DEEPSEEK_API_BASE", model.base_url)
        yield model


def test_it_reports_each_task_and_the_totals_of_the_configured_endpoint(endpoint):
    endpoint.script("ok", weather("Paris"), "It is 15 °C.", "大概 30 度。")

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


@pytest.mark.parametrize(
    ("variables", "arguments", "words"),
    [
        ({"DEEPSEEK_API_KEY": ""}, [], "No model is configured"),
        ({"DEEPSEEK_API_KEY": "…"}, [], "DEEPSEEK_API_KEY"),
        ({"DEEPSEEK_API_BASE": "127.0.0.1:1/v1"}, [], "must start with https://"),
        ({}, ["--timeout", "soon"], "model.timeout"),
    ],
)
def test_a_wrong_setting_is_named_before_any_tokens_are_spent(
    endpoint, monkeypatch, capsys, variables, arguments, words
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    assert main(arguments) == 2
    assert words in capsys.readouterr().err
    assert endpoint.requests == []


def test_an_endpoint_that_refuses_is_not_scored(endpoint):
    endpoint.script(status(401))

    with redirect_stderr(StringIO()) as printed:
        assert main([]) == 2

    assert "No task ran. The model service refused the key" in printed.getvalue()
    assert len(endpoint.requests) == 1


def test_the_held_out_tasks_are_run_only_when_asked_for(capsys):
    def listed(*arguments):
        assert main(["--list", *arguments]) == 0
        return {line.split()[0] for line in capsys.readouterr().out.splitlines()}

    assert listed("--held-out") == {task.id for task in HELD_OUT}
    assert listed().isdisjoint(listed("--held-out"))


def test_an_unknown_task_is_named(endpoint, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--only", "weather-en-now", "wether"])

    assert "no task wether" in capsys.readouterr().err
