"""The `motionfill` command. Each command imports what it needs, so that help and errors come at once."""

import json
import re
import sys
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from motionfill.shared.errors import MotionFillError

app = typer.Typer(
    help="Natural motion between key poses.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)

Weights = Annotated[Path | None, typer.Option(help="A model to use in place of the shipped one.")]


@app.command()
def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")] = Path("motionfill-demo"),
) -> None:
    """Fill between key poses written in code. Leaves a BVH, an animated picture and, with bpy, a .blend."""
    from motionfill.demo import run_demo

    for line in run_demo(output):
        print(line)


@app.command()
def fill(
    source: Annotated[Path, typer.Argument(help="A BVH file of a humanoid.")],
    gap: Annotated[
        list[str],
        typer.Option(
            metavar="FIRST:LAST", help="Two key frames, from 0. The frames between are generated. Repeatable."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The BVH file to write.")],
    candidates: Annotated[int, typer.Option(help="The most likely goes to OUT.bvh, the rest to OUT_1.bvh and on.")] = 1,
    seed: Annotated[int, typer.Option(help="For the candidates after the first.")] = 0,
    variety: Annotated[float, typer.Option(help="Extra draws for each candidate, to choose from. 0 to 2.")] = 1.0,
    weights: Weights = None,
) -> None:
    """Fill gaps in a BVH file, on its own skeleton."""
    gaps = []
    for text in gap:
        if not (match := re.fullmatch(r"\s*(\d{1,9})\s*:\s*(\d{1,9})\s*", text)):
            raise MotionFillError(f"'{text}' is not a gap. Write two frame numbers, such as --gap 30:60.")
        gaps.append((int(match[1]), int(match[2])))
    from motionfill.bvh_fill import fill_bvh
    from motionfill.model.weights import load_prior

    filled = fill_bvh(source, output, gaps, candidates, seed, variety, load_prior(weights))
    for warning in filled.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    print(*filled.paths, sep="\n")


@app.command()
def serve(weights: Weights = None) -> None:
    """Run the backend for the add-on, which starts it by itself. Reads its secret from standard input."""
    from motionfill import server

    secret = server.read_launch_secret()
    from motionfill.fill import fill as fill_request
    from motionfill.model.weights import load_prior

    server.serve(secret, partial(fill_request, load_prior(weights)))


@app.command()
def train(
    data: Annotated[Path, typer.Argument(help="A folder of takes with an index.csv; see docs/model.md.")],
    minutes: Annotated[float, typer.Option(min=0.001, help="The whole budget, counting what the run has spent.")] = 60,
    run: Annotated[Path, typer.Option(help="Folder for the checkpoint and weights. Resumed if it has one.")] = Path(
        "runs/prior"
    ),
    start: Annotated[Path | None, typer.Option(help="Weights to fine-tune, in place of a fresh network.")] = None,
    rate: Annotated[float, typer.Option(min=0, help="The peak learning rate.")] = 2e-3,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    compiled: Annotated[bool, typer.Option("--compile", help="Use torch.compile, which needs a C++ compiler.")] = False,
) -> None:
    """Train the diffusion model. Stop it at any time; the same command resumes it."""
    from rich.progress import Progress

    from motionfill.training import loop
    from motionfill.training.trainer import Recipe

    with Progress() as progress:
        task, shown = progress.add_task("Loading takes", total=60 * minutes), dict[str, float]()

        def report(status: loop.Status) -> None:
            nonlocal shown
            progress.update(task, completed=status.seconds, description=f"Step {status.step}, loss {status.loss:.4f}")
            if status.validation is not shown and status.validation:
                shown = status.validation
                print(f"{status.seconds / 60:.1f} min, step {status.step}: {json.dumps(shown)}", flush=True)

        weights = loop.train(data, run, Recipe(minutes, rate, rate / 2, seed=seed), report, start, compiled)
    print(weights)


@app.command()
def bench(
    data: Annotated[Path | None, typer.Argument(help="A folder of takes with an index.csv.")] = None,
    split: Annotated[str, typer.Option(help="Tune on validation; report on test.")] = "test",
    windows: Annotated[int, typer.Option(min=1, help="For each row.")] = 300,
    bvh: Annotated[Path | None, typer.Option(help="BVH files, in cm, to fill through the add-on. Needs bpy.")] = None,
    weights: Annotated[
        Path | None, typer.Option(help="A model to measure on DATA in place of the shipped one.")
    ] = None,
) -> None:
    """Measure quality on DATA and on --bvh. With neither, measure speed. Prints Markdown tables."""
    from motionfill.bench import report
    from motionfill.model.weights import load_prior

    tables = [report.on_capture(load_prior(weights), data, split, windows)] if data else []
    tables += [report.on_bvh(bvh)] if bvh else []
    for line in chain(*tables or [report.on_speed(load_prior())]):
        print(line, flush=True)


def main() -> None:
    try:
        app()
    except MotionFillError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Check the path and its permissions.")
