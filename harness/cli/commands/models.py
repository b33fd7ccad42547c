"""`harness models`, `new-model`, `build`, `gallery` and `serve`."""

import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cuescope.proto.secrets import hidden
from cuescope.scene.errors import InputError

if TYPE_CHECKING:
    from cuescope.harness.clients import Card


def register(app: typer.Typer) -> None:
    for command in (models, new_model, build, gallery, serve):
        app.command()(command)


def models(model: Annotated[str | None, typer.Argument(help="One to show in full.")] = None) -> None:
    """List the known generators and editors, and what each lacks on this machine."""
    from rich.console import Console
    from rich.table import Table

    from cuescope.harness.clients import known_models
    from cuescope.harness.clients.entry import card_for

    console = Console(markup=False, highlight=False)
    if model:
        table = Table.grid(padding=(0, 2))
        for label, text in _details(card_for(model)):
            table.add_row(label, text)
        console.print(table)
        return
    cards = sorted(known_models().values(), key=lambda card: (card.kind == "editor", card.gpu, card.name))
    table = Table("model", "kind", "needs", "terms", "state", box=None)
    for card, state in zip(cards, _states(cards), strict=True):
        terms = ["limits"] * bool(card.licence_limits) + ["gated"] * any(item.gated for item in card.weights)
        needs = f"GPU, {card.gpu_memory_gb:g} GB" if card.gpu else "CPU"
        table.add_row(card.name, card.kind, needs, ", ".join(terms), state)
    console.print(table)
    console.print("\n`harness models NAME` gives options, licence and weights. `harness doctor` checks this machine.")


def _states(cards: Sequence["Card"]) -> Iterator[str]:
    from cuescope.harness.clients.images import engine_problem, image_id
    from cuescope.harness.clients.launcher import available_gpus
    from cuescope.harness.clients.service import running_servers

    has_docker, has_gpu = engine_problem() is None, bool(available_gpus())
    for card in cards:
        if servers := running_servers(card):
            yield f"running at {', '.join(server.address for server in servers)}"
            continue
        lacks = ["a GPU"] if card.gpu and not has_gpu else []
        if card.is_known and not card.embedded:
            if not has_docker:
                lacks.append(f"Docker (or: harness serve {card.name} --python ENVIRONMENT)")
            elif not image_id(card.image):
                lacks.append(f"its image (harness build {card.name})")
        yield f"lacks {' and '.join(lacks)}" if lacks else "ready"


def _details(card: "Card") -> Iterator[tuple[str, str]]:
    yield card.name, f"{card.summary} ({card.kind})"
    yield "state", next(_states([card]))
    yield "folder", str(card.folder)
    if card.upstream:
        yield "upstream", f"{card.upstream.repository} at {card.upstream.commit or card.upstream.release}"
    for weights in card.weights:
        licence = f" ({weights.licence})" if weights.licence else ""
        yield "weights", f"{weights.repo} at {weights.revision or 'the revision that is newest on first use'}{licence}"
    for name, default in hidden(card.options).items():
        yield "option", f"{name}: {json.dumps(default, default=str)}"
    for notice in card.notices():
        yield "terms", notice


def new_model(name: Annotated[Path, typer.Argument(help="The new folder. Its name becomes the model's.")]) -> None:
    """Start a folder for a model of your own."""
    from cuescope.harness.clients.cards import write_new_model

    write_new_model(name)
    folder = shlex.quote(str(name) if name.is_absolute() else f"./{name}")
    print(f"Wrote {name}. It works as it is; put your network in its model.py.")
    print(f"  harness verify {folder}\n  harness run {folder}/study.yaml")


def build(
    model: Annotated[str, typer.Argument(help="A known model's name, or a model's folder.")],
    tag: Annotated[str | None, typer.Option(help="The image's name, for `image:` in a study.")] = None,
) -> None:
    """Build a model's image, after showing its licence."""
    from cuescope.harness.clients.entry import card_for
    from cuescope.harness.clients.images import build_image

    card = card_for(model)
    confirm_notices([card])
    build_image(card, sys.stderr, tag)
    print(f"Built {tag or card.image}")


def confirm_notices(cards: Sequence["Card"]) -> None:
    """Shows the terms. At a terminal, where a build's output would sweep them away, waits for a yes."""
    for card in cards:
        card.log_notices()
    if any(card.licence_limits for card in cards) and sys.stdin.isatty():
        typer.confirm("Go on?", default=True, abort=True, err=True)


def gallery(
    out: Annotated[Path, typer.Option(help="A new folder.")],
    objects: Annotated[Path | None, typer.Argument(exists=True, help="Meshes; else the procedural objects.")] = None,
) -> None:
    """Write a gallery, for a retrieval model that the harness does not start itself."""
    from cuescope.perturb.gallery import prepare_gallery

    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already, and is left as it is.")
    shutil.copytree(prepare_gallery(objects), out, dirs_exist_ok=True)
    print(f"Wrote {out}")


def serve(
    folder: Annotated[str, typer.Argument(help="A model's folder, or a known model's name.")],
    python: Annotated[
        Path | None, typer.Option(help="The model's own interpreter (3.9 or later), or its environment's folder.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 for any free one.")] = 50060,
    weights: Annotated[Path | None, typer.Option(exists=True, help="A checkpoint file or folder.")] = None,
    gallery: Annotated[Path | None, typer.Option(exists=True, help="Objects, for a model with a gallery.")] = None,
    certificate: Annotated[Path | None, typer.Option(exists=True, help="For TLS, in PEM.")] = None,
    key: Annotated[Path | None, typer.Option(exists=True, help="The certificate's key, in PEM.")] = None,
    token_file: Annotated[Path | None, typer.Option(exists=True, help="Holds the token that clients send.")] = None,
    allow_insecure: Annotated[
        bool, typer.Option("--allow-insecure", help="Listen beyond loopback without TLS and a token.")
    ] = False,
) -> None:
    """Serve a model from your own environment, with no Docker."""
    from cuescope.harness.clients.endpoint import is_loopback
    from cuescope.harness.clients.entry import card_for
    from cuescope.harness.clients.launcher import LISTENING
    from cuescope.harness.clients.processes import announced, interpreter, runtime_command, runtime_environment
    from cuescope.perturb.gallery import prepare_gallery

    card = card_for(folder)
    if gallery and not card.gallery:
        raise InputError(f"{card.name} takes no gallery.")
    card.log_notices()
    private = {"weights": weights, "certificate": certificate, "key": key, "token_file": token_file}
    inputs = {"python": interpreter(python), "gallery": prepare_gallery(gallery) if card.gallery else None}
    command = runtime_command(card, "--attached", host=host, port=port, **inputs, **private)
    command += ["--allow-insecure"] if allow_insecure else []
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=runtime_environment()) as server:
        assert server.stdout
        if listening := LISTENING.match(server.stdout.readline()):
            # With other weights it is not the model that a study means by this name or folder.
            findable = is_loopback(listening[1]) and not any(private.values())
            with announced(card, listening[1]) if findable else nullcontext(), suppress(KeyboardInterrupt):
                print(listening[0], end="", flush=True)
                server.wait()
    raise typer.Exit(server.returncode if server.returncode >= 0 else 1)
