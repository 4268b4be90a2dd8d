"""How far a running or paused step has got."""

from datetime import timedelta

from foureyes.approvals.request import Report, Request
from foureyes.common.values import spoken
from foureyes.slack import blocks
from foureyes.slack.blocks import Block

_CELLS = 20


def progress_of(request: Request) -> list[Block]:
    report, running = request.progress.report, request.status == "applying"
    if report is None or not request.is_open:
        return []
    lines = [_figures(report, running=running), blocks.clip(report.progress.text, 500) if running else ""]
    text = "\n".join(filter(None, lines))
    return [blocks.rich(blocks.words(text))] if text else []


def _figures(report: Report, *, running: bool) -> str:
    done, total, unit = report.progress.done, report.progress.total, blocks.clip(report.progress.unit, 30)
    if done is None:
        return ""
    if not total:
        return f"{done:,} {unit} done"
    share = min(max(done / total, 0), 1)
    bar = "█" * int(share * _CELLS) + "░" * (_CELLS - int(share * _CELLS))
    parts = [f"{done:,} of {total:,} {unit} done"]
    if running and report.rate and report.rate >= 0.1:
        left = timedelta(seconds=max(1, round((total - done) / report.rate)))
        rate = f"{report.rate:,.0f}" if report.rate >= 10 else f"{report.rate:.1f}"
        parts += [f"{rate} {unit}/s", f"about {spoken(left)} left"]
    return f"{bar} {int(share * 100)}%\n{' · '.join(parts)}"
