"""The weights of the pretrained networks. Only `networks` imports torch."""

from dataclasses import dataclass
from pathlib import Path

from cuescope.scene.errors import PrerequisiteError


@dataclass(frozen=True)
class Weights:
    repo: str
    revision: str
    files: tuple[str, ...]
    purpose: str

    def fetch(self) -> Path:
        """The folder in Hugging Face's cache. The revision is a commit, so a cached copy needs no network."""
        from huggingface_hub import hf_hub_download

        try:
            paths = [hf_hub_download(self.repo, name, revision=self.revision) for name in self.files]
        except Exception as error:
            raise PrerequisiteError(
                f"{self.purpose} needs the weights {self.repo}, which could not be fetched ({error}). On a machine "
                f"with a network, run `hf download {self.repo} {' '.join(self.files)} --revision {self.revision}` "
                "and point HF_HOME at that cache."
            ) from error
        return Path(paths[0]).parent


VGG = Weights("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f", ("model.safetensors",), "LPIPS")
DINO = Weights(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    ("config.json", "model.safetensors"),
    "view_consistency",
)
