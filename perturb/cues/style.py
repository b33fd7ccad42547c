"""The `style` and `filter` families: the six styles, by CSGO and by classical image filters."""

from typing import Annotated

from pydantic import AfterValidator

from cuescope.perturb.registry import Stage, cue, variant
from cuescope.perturb.shot import STYLES, Context, CueError, EditRequest, draw_asset
from cuescope.scene.errors import unknown
from cuescope.scene.images import read_image
from cuescope.scene.mesh import Pixels


def _known_style(style: str) -> str:
    if style not in STYLES:
        raise ValueError(unknown("style", style, STYLES).removesuffix("."))
    return style


Style = Annotated[str, AfterValidator(_known_style)]


@cue("style", Stage.STYLE, variants={}, needs=["styles"], editor="csgo", uses_colour=False)
def transferred(image: Pixels, context: Context, *, style: Style = STYLES[0]) -> EditRequest:
    if not (exemplars := context.library.styles.get(style)):
        raise CueError(f"`styles:` holds no exemplars in {style}/")
    return EditRequest(image, read_image(draw_asset(exemplars, context)))


@cue("filter", Stage.STYLE, variants={}, editor="filter", uses_colour=False)
def filtered(image: Pixels, context: Context, *, style: Style = STYLES[0]) -> EditRequest:
    return EditRequest(image, options={"style": style})


for _style in STYLES:
    _title = _style.replace("_", " ").capitalize()
    variant(f"style/{_style}", f"{_title}, by CSGO from an exemplar in `styles:`.", transferred.step(style=_style))
    variant(f"filter/{_style}", f"{_title}, by classical image filters.", filtered.step(style=_style))
