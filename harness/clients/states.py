"""What `harness models` says of a model."""

import json
from collections.abc import Iterator, Sequence

from cuescope.harness.clients.build import build_command, image_name, is_known
from cuescope.harness.clients.cards import Card
from cuescope.harness.clients.docker import engine_problem, image_id
from cuescope.harness.clients.gpus import available_gpus
from cuescope.harness.clients.running import running_servers


def states(cards: Sequence[Card]) -> Iterator[str]:
    has_docker, has_gpu = engine_problem() is None, bool(available_gpus())
    for card in cards:
        if servers := running_servers(card):
            yield f"running at {', '.join(server.address for server in servers)}"
            continue
        lacks = ["a GPU"] if card.gpu and not has_gpu else []
        if is_known(card) and not card.embedded:
            if not has_docker:
                lacks.append(f"Docker (or: harness serve {card.name} --python ENVIRONMENT)")
            elif not image_id(image_name(card)):
                lacks.append(f"its image ({build_command(card)})")
        yield f"lacks {' and '.join(lacks)}" if lacks else "ready"


def details(card: Card) -> Iterator[tuple[str, str]]:
    yield card.name, f"{card.summary} ({card.kind})"
    yield "state", next(states([card]))
    yield "folder", str(card.folder)
    if card.upstream:
        yield "upstream", f"{card.upstream.repository} at {card.upstream.commit or card.upstream.release}"
    for weights in card.weights:
        licence = f" ({weights.licence})" if weights.licence else ""
        yield "weights", f"{weights.repo} at {weights.revision or 'the revision that is newest on first use'}{licence}"
    for name, default in card.options.items():
        yield "option", f"{name}: {json.dumps(default, default=str)}"
    for notice in card.notices():
        yield "terms", notice
