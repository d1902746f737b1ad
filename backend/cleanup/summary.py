"""`motionfill clean` at the terminal: a progress bar, then a table."""

from pathlib import Path

from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from motionfill.cleanup.files import Cleaned, Options, clean_bvh, clean_folder, plan
from motionfill.model.network import Prior


def _cells(cleaned: Cleaned) -> list[str]:
    (jerk, skating, depth), (new_jerk, new_skating, new_depth) = cleaned.figures
    repaired = sum(last - first + 1 for first, last in cleaned.repaired)
    changes = (
        f"{jerk:.0f} > {new_jerk:.0f}",
        f"{skating:.1%} > {new_skating:.1%}",
        f"{100 * depth:.1f} > {100 * new_depth:.1f}",
    )
    return [*changes, str(repaired)]


def clean_with_summary(source: Path, output: Path, options: Options, prior: Prior) -> bool:
    """Whether every file was cleaned."""
    table, errors, skipped, failed = Table(box=None), Console(stderr=True), 0, 0
    for title in ("file", "jitter", "skating", "penetration, cm", "repaired frames"):
        table.add_column(title, overflow="fold")
    with Progress(console=errors, transient=True) as bar:
        task = bar.add_task("Cleaning", total=1)

        def progress(share: float) -> None:
            bar.update(task, completed=share)

        if not source.is_dir():
            table.add_row(Text(source.name), *_cells(clean_bvh(*plan(source, output)[0], options, prior, progress)))
        for path, outcome in clean_folder(source, output, options, prior, progress) if source.is_dir() else ():
            name, skipped = path.relative_to(source).as_posix(), skipped + (outcome is None)
            if isinstance(outcome, Exception):
                failed += 1
                errors.print(Text(f"Error in {name}: {outcome}"), soft_wrap=True)
            table.add_row(
                Text(name), *_cells(outcome) if isinstance(outcome, Cleaned) else ["failed" if outcome else "skipped"]
            )
    Console().print(table)
    print(f"{table.row_count - skipped - failed} cleaned, {skipped} skipped as finished, {failed} failed")
    return not failed
