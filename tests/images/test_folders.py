"""What every GPU model's folder promises. No build can check it on a machine without a registry."""

import re
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cuescope.harness.clients import known_models

CARDS = {name: card for name, card in known_models().items() if card.gpu}
COMMIT = "[0-9a-f]{40}"


@pytest.fixture(params=CARDS)
def card(request):
    return CARDS[request.param]


def lines(path):
    stripped = (re.sub(r"(^|\s)#.*", "", line).strip() for line in path.read_text().splitlines())
    return [line for line in stripped if line]


def wanted(path):
    for line in lines(path):
        yield from wanted(path.parent / line[3:]) if line.startswith("-r ") else [Requirement(line)]


def test_the_papers_models_are_there():
    generators = {"openlrm", "sf3d", "crm", "lgm", "instantmesh", "trellis", "hunyuan3d2"}
    assert {name for name, card in CARDS.items() if card.kind == "generator"} >= generators
    assert {name for name, card in CARDS.items() if card.kind == "editor"} >= {"csgo", "delight", "edges", "flux"}


def test_the_lock_meets_the_models_and_the_runtimes_needs(card):
    locked = dict(line.split("==") for line in lines(card.folder / "requirements.txt"))
    needs = list(wanted(card.folder / "requirements.in"))
    assert "grpcio" in {need.name for need in needs}
    assert [need for need in needs if locked[canonicalize_name(need.name)] not in need.specifier] == []
    assert "rembg" not in locked


def test_the_image_takes_what_is_pinned(card):
    dockerfile = (card.folder / "Dockerfile").read_text().replace("\\\n", "")
    fetched = re.findall(rf"fetch (\S+)\s+({COMMIT}) /opt/upstream/(\S+)", dockerfile)
    assert len(fetched) == dockerfile.count("shared/fetch")
    if card.upstream.commit:
        assert fetched.pop(0) == (card.upstream.repository, card.upstream.commit, Path(card.upstream.repository).name)
    else:
        package = canonicalize_name(Path(card.upstream.repository).name)
        assert f"{package}=={card.upstream.release}" in lines(card.folder / "requirements.txt")
    assert all(commit in (card.folder / "model.py").read_text() for _, commit, _ in fetched)
    sources = card.folder / "sources.txt"
    assert sources.exists() == ("sources.txt" in dockerfile)
    if sources.exists():
        assert all(re.search(f"@{COMMIT}|==|^--", line) for line in lines(sources))


def test_the_image_runs_as_an_ordinary_user_and_holds_no_token(card):
    dockerfile = (card.folder / "Dockerfile").read_text()
    assert re.findall(r"^USER (.*)", dockerfile, re.MULTILINE) == ["model"]
    assert "TOKEN" not in dockerfile
    assert set(re.findall(r"model_images/(\w+)", dockerfile)) == {"shared", "server", card.name}


def test_nothing_of_the_model_is_fetched_before_its_terms_are_shown(card):
    steps = lines(card.folder / "Dockerfile")
    earlier = steps[: steps.index("COPY --from=terms /TERMS /")]
    assert [step.split()[1] for step in earlier if step.startswith("RUN")] == ["/opt/terms", "/opt/shared/prepare"]


def test_the_card_names_what_the_adapter_uses(card):
    adapter = (card.folder / "model.py").read_text()
    assert set(re.findall(r'options\["(\w+)"\]', adapter)) == set(card.options)
    assert set(re.findall(r'weights_folder\(\s*setup, "([^"]+)"', adapter)) == {item.repo for item in card.weights}
    assert all(re.fullmatch(COMMIT, item.revision) for item in card.weights if item.revision)
    assert card.licence and card.licence_limits and card.gpu_memory_gb


def test_the_docs_say_what_has_been_run(card):
    assert f"| `{card.name}` |" in (Path(__file__).parents[2] / "docs/gpu-models.md").read_text()
