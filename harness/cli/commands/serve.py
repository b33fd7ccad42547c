"""`harness serve`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(serve)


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
    import subprocess
    from contextlib import nullcontext, suppress

    from cuescope.harness.clients.build import show_notices
    from cuescope.harness.clients.channel import is_loopback
    from cuescope.harness.clients.entry import card_for
    from cuescope.harness.clients.gallery import prepare_gallery
    from cuescope.harness.clients.running import announced
    from cuescope.harness.clients.servers import LISTENING, RUNTIME, interpreter, runtime_environment
    from cuescope.scene.errors import InputError

    card = card_for(folder)
    if gallery and not card.gallery:
        raise InputError(f"{card.name} takes no gallery.")
    show_notices(card)
    private = {"weights": weights, "certificate": certificate, "key": key, "token-file": token_file}
    settings = {
        "python": interpreter(python) if python else None,
        "gallery": prepare_gallery(gallery) if card.gallery else None,
        **private,
    }
    command = [*RUNTIME, str(card.folder), "--attached", f"--host={host}", f"--port={port}"]
    command += [f"--{name}={value}" for name, value in settings.items() if value]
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
