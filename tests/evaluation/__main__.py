"""Score a model on the tasks, through the real bot: `python -m tests.evaluation [--held-out] [--only ID …]`."""

import argparse
import os
import sys
from collections import Counter, defaultdict
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

from foureyes.common import logs
from foureyes.settings import SettingsError
from foureyes.settings.environment import secrets_in
from foureyes_graphs.model import ModelError
from tests.evaluation.held_out import HELD_OUT
from tests.evaluation.running import Endpoint, Evaluation
from tests.evaluation.tasks import FOR_TUNING, TASKS

_ROW = "{:<22}{:<8}{:>6}{:>9}{:>9}{:>8}{:>9}"
_NO_ENDPOINT = (
    "No model is configured. Export DEEPSEEK_API_KEY, and DEEPSEEK_API_BASE for a server other than DeepSeek. "
    "A run spends tokens on that account."
)


def main(arguments=None):
    """Exits with 0 if every task passed, 1 if any failed, and 2 if nothing ran."""
    parser = _parser()
    options = parser.parse_args(arguments)
    part = HELD_OUT if options.held_out else FOR_TUNING
    if unknown := [each for each in options.only if not _matching(part, [each])]:
        parser.error(f"there is no task {unknown[0]} in this part; --list shows them, and --held-out the others")
    tasks = _matching(part, options.only)
    if options.list:
        print("\n".join(f"{task.id:<22}{task.words}" for task in tasks))
        return 0
    limits = {"timeout": options.timeout, "max_steps": options.max_steps, "max_tokens": options.max_tokens}
    try:
        with TemporaryDirectory() as folder, closing(Evaluation(Path(folder), _endpoint())) as evaluation:
            evaluation.begin(options.disable, name=options.model, **limits)
            # Or a wrong key or address would be scored as a bad model.
            evaluation.bot.conversations.model.model.complete(
                [{"role": "user", "content": "Reply with the word ok."}], []
            )
            scores = _run(evaluation, tasks, options.show)
    except (SettingsError, ModelError) as error:
        print(f"No task ran. {error}", file=sys.stderr)
        return 2
    _summarise(scores)
    return int(any(score.faults for score in scores))


def _endpoint():
    secrets = secrets_in({name: value for name, value in os.environ.items() if name.startswith("DEEPSEEK_")})
    if not secrets.deepseek_api_key:
        raise SettingsError(_NO_ENDPOINT)
    return Endpoint(secrets.deepseek_api_key, secrets.deepseek_api_base)


def _parser():
    parser = argparse.ArgumentParser(prog="python -m tests.evaluation", description=__doc__)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="ID", help="task ids, or patterns like '*-zh-*'")
    parser.add_argument("--held-out", action="store_true", help="the tasks that no prompt is tuned on, alone")
    parser.add_argument("--list", action="store_true", help="list the tasks and run none")
    parser.add_argument("--show", action="store_true", help="print each conversation")
    parser.add_argument("--model", metavar="NAME", help="model.name")
    parser.add_argument("--timeout", metavar="DURATION", help="model.timeout, like 10m")
    parser.add_argument("--max-steps", type=int, metavar="N", help="model.max_steps")
    parser.add_argument("--max-tokens", type=int, metavar="N", help="model.max_tokens")
    parser.add_argument("--disable", nargs="+", default=[], metavar="TOOL", help="tools.disabled")
    return parser


def _matching(part, patterns):
    return [task for task in part if any(fnmatchcase(task.id, each) for each in patterns)]


def _run(evaluation, tasks, show):
    bot, scores = evaluation.bot, []
    print(f"Model: {bot.settings.model.name}. Expected results are model-labelled.")
    print(f"Tools in every task: {', '.join(bot.toolbox.tools)}\n")
    print(_ROW.format("task", "result", "calls", "input", "cached", "output", "seconds"), flush=True)
    for task in tasks:
        scores.append(score := evaluation.run(task))
        _print_row(task.id, "FAIL" if score.faults else "pass", [score])
        for line in [*score.faults, *(_conversation(score.messages) if show else ())]:
            print(f"    {line}", flush=True)
    return scores


def _conversation(messages):
    for message in messages:
        calls = [
            f"{each['function']['name']} {each['function']['arguments']}" for each in message.get("tool_calls", ())
        ]
        for text in filter(None, [message["content"], *calls]):
            yield f"| {message['role']}: {' '.join(text.split())}"


def _summarise(scores):
    kinds, languages = defaultdict(list), defaultdict(list)
    for score in scores:
        kinds[TASKS[score.task].kind].append(score)
        languages[TASKS[score.task].language].append(score)
    print()
    for name, group in {**kinds, **languages, "all": scores}.items():
        _print_row(name, f"{sum(not each.faults for each in group)}/{len(group)}", group)


def _print_row(name, result, scores):
    usage = sum((Counter(each.usage) for each in scores), Counter())
    counts = [f"{usage[kind]:,}" for kind in ("calls", "input", "cached", "output")]
    print(_ROW.format(name, result, *counts, f"{sum(each.seconds for each in scores):.1f}"), flush=True)


if __name__ == "__main__":
    logs.configure("error", as_json=False, secrets=[os.environ.get("DEEPSEEK_API_KEY")])
    sys.exit(main())
