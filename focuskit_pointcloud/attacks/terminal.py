"""An attack run on the terminal."""

from focuskit.report.terminal import plain_console, plain_table
from focuskit_pointcloud.attacks.result import LINES, AttackResult


def print_attack(result: AttackResult) -> None:
    """Each figure of an attack run, with its interval."""
    console, table = plain_console(), plain_table("", "value", "95% interval")
    kind = f"{'adaptive' if result.adaptive else 'static'}, {'targeted' if result.targeted else 'untargeted'}"
    for name, (title, style) in LINES.items():
        value, interval = getattr(result, name), getattr(result, f"{name}_interval", None)
        if value is not None and (name != "replayed_success_rate" or value != result.success_rate):
            table.add_row(title, f"{value:{style}}", " to ".join(f"{end:{style}}" for end in interval or ()))
    console.print(f"{result.attack} ({kind}) against {result.model}, defense {result.defense}", style="bold")
    console.print(f"{result.samples:,} clouds of {result.data}", table)
