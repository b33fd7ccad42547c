"""The folder that `harness new-model` writes."""

import re
from pathlib import Path
from string import Template

from cuescope.harness.clients.cards import CARD_FILE, NAME_PATTERN, known_models, package_folder
from cuescope.scene.errors import InputError

_RESERVED = ("server", "shared")  # a build has these beside the model's folder


def write_new_model(folder: Path) -> None:
    name = re.sub(r"[^a-z0-9]+", "-", folder.name.lower()).strip("-")
    if re.fullmatch(NAME_PATTERN, folder.name):
        name = folder.name
    if not name:
        raise InputError(f"a model's name needs a letter or digit in ASCII, and {folder.name!r} has none.")
    if name in known_models() or name in _RESERVED:
        raise InputError(f"the name {name!r} is taken. Choose another.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and is left as it is.")
    images = package_folder("cuescope.model_images")
    files = {
        CARD_FILE if path.name == "card.yaml" else path.name: Template(path.read_text()).safe_substitute(name=name)
        for path in (images / "template").iterdir()
        if path.is_file()
    }
    files["requirements.in"] = (images / "shared" / "requirements.in").read_text()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file_name, text in files.items():
            (folder / file_name).write_text(text)
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from error
