"""Prints the verdict on one file."""

from viewer.base import formatting
from viewer.base.formatting import printable
from viewer.cli import terminal
from viewer.cli.terminal import say
from viewer.verdicts.explanation import Explanation
from viewer.verdicts.plan import FOREMOST, Plan

_BAR_WIDTH = 30
_DIAGNOSES_PRINTED = _CULPRITS_PRINTED = 3  # so that the answer fits one screen


def print_explanation(explanation: Explanation, in_full: bool) -> None:
    for line in (explanation.headline, *explanation.background):
        terminal.say_wrapped(line)
    terminal.say_notes(explanation.caveats)
    _print_plan(explanation.plan, in_full)
    for bar in explanation.bars[: None if in_full else 1]:
        say()
        say(f"{bar.title}: where the recorded time goes")
        for part, _, share in bar.shares:
            figures = f"{part.label:<14}{formatting.percent(share):>6}"
            say(f"  {figures}  {'#' * round(share * _BAR_WIDTH)}".rstrip())
    if explanation.busy:
        say()
        for line, _ in explanation.busy.lines:
            terminal.say_wrapped(line)
    if explanation.largest:
        say()
        say(explanation.largest_title)
        for one in explanation.largest:
            say(f"  {explanation.formatted(one.cost):>10}  {printable(one.name, 84)}")
    _print_diagnoses(explanation, in_full)
    say()


def _print_plan(plan: Plan, in_full: bool) -> None:
    if plan.entries:
        say()
        terminal.say_wrapped(f"What to change. {plan.note}" if plan.note else "What to change")
    for number, entry in enumerate(plan.entries[: None if in_full else FOREMOST], 1):
        title = f"{entry.title} [{entry.id}]"
        say(f"{number}. {plan.outlook(entry.gain) or title}")
        if entry.gain:
            say(f"   {title}")
        terminal.say_wrapped(entry.advice.text, indent=3)
        for line in (entry.advice.code or "").splitlines():
            say(f"       {line}")
        if entry.advice.risk:
            terminal.say_wrapped(f"Risk: {entry.advice.risk}", indent=3)
    terminal.say_wrapped(plan.together_text)
    if not in_full:
        _print_rest([entry.id for entry in plan.entries[FOREMOST:]])


def _print_diagnoses(explanation: Explanation, in_full: bool) -> None:
    printed = explanation.diagnoses if in_full else explanation.foremost(_DIAGNOSES_PRINTED)
    for diagnosis in printed:
        say()
        say(f"{diagnosis.title}{' (left-out steps)' * diagnosis.is_warm_up} [{diagnosis.id}]")
        if diagnosis.message != explanation.headline:
            terminal.say_wrapped(diagnosis.message, indent=2)
        for culprit in diagnosis.culprits[: None if in_full else _CULPRITS_PRINTED]:
            say(f"  {diagnosis.formatted(culprit.cost):>10}  {printable(culprit.name, 84)}")
            for finer in culprit.finer if in_full else ():
                say(f"    {diagnosis.formatted(finer.cost):>10}  {printable(finer.name, 82)}")
    _print_rest([one.id for one in explanation.diagnoses if not any(one is it for it in printed)])


def _print_rest(ids: list[str]) -> None:
    if ids:
        terminal.say_wrapped(f"Add --all for {len(ids)} more: {', '.join(ids)}.")
