"""`harness build`."""

from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(build)


def build(
    model: Annotated[str, typer.Argument(help="A known model's name, or a model's folder.")],
    tag: Annotated[str | None, typer.Option(help="The image's name, for `image:` in a study.")] = None,
) -> None:
    """Build a model's image, after showing its licence."""
    from cuescope.harness.clients.build import build_image, confirm_notices, image_name
    from cuescope.harness.clients.entry import card_for

    card = card_for(model)
    confirm_notices([card])
    build_image(card, tag)
    print(f"Built {tag or image_name(card)}")
