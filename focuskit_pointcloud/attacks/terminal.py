"""An attack run on the terminal."""

from focuskit.report.terminal import print_line, print_table
from focuskit_pointcloud.attacks.report import attack_table
from focuskit_pointcloud.attacks.result import AttackResult


def print_attack(result: AttackResult) -> None:
    """Print each figure of an attack run, with its interval."""
    kind = f"{'adaptive' if result.adaptive else 'static'}, {'targeted' if result.targeted else 'untargeted'}"
    print_line(f"{result.attack} ({kind}) against {result.model}, defense {result.defense}", bold=True)
    print_line(f"{result.samples:,} clouds of {result.data}")
    print_table(attack_table(result))
