"""The first stage of each GPU image, which is all that Compose shows of a licence before it builds."""

from concurrent.futures import ThreadPoolExecutor

from cuescope.harness.clients import known_models
from support.containers import ROOT, base_image, docker


def test_a_build_begins_with_the_licence_its_limits_and_the_gated_weights(docker_engine):
    cards, base = [card for card in known_models().values() if card.gpu], base_image()

    def shown(card):
        options = [f"--file={card.folder / 'Dockerfile'}", f"--build-arg=BASE={base}", "--target=terms", "--no-cache"]
        image = docker("build", "--quiet", *options, ROOT)
        try:
            return " ".join(docker("run", "--rm", image, "cat", "/TERMS").split())
        finally:
            docker("rmi", image)

    with ThreadPoolExecutor(len(cards)) as pool:  # each build pauses for its reader
        for card, terms in zip(cards, pool.map(shown, cards), strict=True):
            gates = [f"{weights.repo} is gated" for weights in card.weights if weights.gated]
            assert [words for words in (card.licence, *card.licence_limits, *gates) if words not in terms] == []
            assert terms.count("is gated:") == len(gates)
            assert "upstream:" not in terms
