"""`harness verify`."""

import shutil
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
    check_available(entry)
    raise typer.Exit(0 if _verify(entry) else 1)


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
            print(f"{log} ends:", *text.splitlines()[-LOG_LINES:], sep="\n    ")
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
