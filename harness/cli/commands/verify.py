"""`harness verify`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cuescope.harness.cli.commands.models import confirm_notices
from cuescope.scene.errors import InputError, PrerequisiteError

if TYPE_CHECKING:
    from cuescope.harness.clients import ModelEntry


def register(app: typer.Typer) -> None:
    app.command()(verify)


def verify(
    model: Annotated[str | None, typer.Argument(help="A known name, a folder, an address or an image.")] = None,
    all_gpu: Annotated[bool, typer.Option("--all-gpu", help="Build and verify each GPU generator in turn.")] = False,
    python: Annotated[Path | None, typer.Option(help="The model's own interpreter, or its environment.")] = None,
    container: Annotated[bool, typer.Option("--container", help="Run it in its image.")] = False,
    weights: Annotated[Path | None, typer.Option(exists=True, help="A checkpoint file or folder.")] = None,
    certificate: Annotated[Path | None, typer.Option(exists=True, help="To trust, for an address.")] = None,
    token_file: Annotated[Path | None, typer.Option(exists=True, help="For an address.")] = None,
    debug: Annotated[
        bool, typer.Option("--debug", help="Send one image, in one process where breakpoint() works.")
    ] = False,
) -> None:
    """Check a model against the contract: repeatability, alpha, orientation, handedness, time and memory."""
    from cuescope.harness.clients import check_available
    from cuescope.harness.clients.entry import entry_for

    if all_gpu == bool(model):
        raise InputError("give either a model or --all-gpu.")
    if not model:
        raise typer.Exit(0 if _verify_gpu_generators() else 1)
    entry = entry_for(
        model, python=python, container=container, weights=weights, certificate=certificate, token_file=token_file
    )
    if debug:
        raise typer.Exit(_debug(entry))
    check_available(entry)
    raise typer.Exit(0 if _verify(entry) else 1)


def _debug(entry: "ModelEntry") -> int:
    from cuescope.harness.clients.processes import interpreter, runtime_command, runtime_environment
    from cuescope.perturb.gallery import prepare_gallery
    from cuescope.scene.images import encode_png
    from cuescope.scene.probe import probe_image

    if (card := entry.card()) is None or entry.container:
        raise InputError("--debug needs a model's folder or a known model, and runs it outside any container.")
    inputs = {"weights": entry.weights, "gallery": prepare_gallery(None) if card.gallery else None}
    with tempfile.TemporaryDirectory(prefix="cuescope-debug-") as scratch:
        (image := Path(scratch, "image.png")).write_bytes(encode_png(probe_image()))
        inputs = {role: path and path.absolute() for role, path in inputs.items()}
        command = runtime_command(card, debug=image, python=interpreter(entry.python), **inputs)
        return 1 if subprocess.call(command, cwd=scratch, env=runtime_environment()) else 0


def _verify(entry: "ModelEntry") -> bool:
    from cuescope.harness.clients import ModelFailure, ServerUnavailable, open_service
    from cuescope.harness.clients.launcher import LOG_LINES
    from cuescope.harness.verification import Finding, examine

    def passes(finding: Finding) -> bool:
        print(f"  {finding.check:14}{finding.verdict:11}{finding.detail}", flush=True)
        return finding.verdict != "FAIL"

    print(entry.name, flush=True)
    logs = Path(tempfile.mkdtemp(prefix="cuescope-verify-"))
    try:
        with open_service(entry, logs) as service:
            try:
                outcomes = [passes(finding) for finding in examine(service)]
            except (ModelFailure, InputError) as error:
                outcomes = [passes(Finding("contract", "FAIL", str(error)))]
    except ServerUnavailable as error:
        outcomes = [passes(Finding("contract", "FAIL", str(error)))]
    for log in logs.glob("*-0.log") if not all(outcomes) else ():
        if "Traceback" in (text := log.read_text(errors="replace")):
            last_error = text[text.rindex("Traceback") :].splitlines()
            if len(last_error) > 2 * LOG_LINES:  # the author's own lines come first
                last_error[LOG_LINES:-LOG_LINES] = ["..."]
            print(f"{log} ends:", *last_error, sep="\n    ")
            print("To stop at the error or at a breakpoint(), add --debug.")
            return False
    shutil.rmtree(logs)
    return all(outcomes)


def _verify_gpu_generators() -> bool:
    """One model's failure does not stop the others."""
    from cuescope.harness.clients import ModelEntry, known_models
    from cuescope.harness.clients.images import build_image, require_engine
    from cuescope.harness.clients.launcher import available_gpus

    cards = [card for card in known_models().values() if card.gpu and card.kind == "generator"]
    if not (gpus := available_gpus()):
        raise PrerequisiteError("these models need an NVIDIA GPU, and nvidia-smi shows none that is free to use.")
    require_engine("--all-gpu", "Without it, use `harness verify NAME --python ENVIRONMENT`.")
    confirm_notices(cards)
    verdicts = {}
    for card in cards:
        try:
            build_image(card, sys.stderr)
            verdicts[card.name] = "passed" if _verify(ModelEntry(name=card.name, gpus=(gpus[0],))) else "FAILED"
        except PrerequisiteError as error:
            verdicts[card.name] = f"FAILED: {error}"
    print("", *(f"{name:14}{verdict}" for name, verdict in verdicts.items()), sep="\n")
    return set(verdicts.values()) == {"passed"}
