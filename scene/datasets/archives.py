"""Unpacking ZIP archives that need not be trusted."""

import shutil
import stat
import zipfile
import zlib
from pathlib import Path

from cuescope.scene.datasets.transfer import MAX_DOWNLOAD_BYTES, DownloadError, PassingError

_MOST_MEMBERS = 10_000


def unpack(archive: Path, folder: Path) -> None:
    """Writes plain files under `folder` and nowhere else. Each is checked against its CRC as it is read."""
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [member for member in opened.infolist() if not member.is_dir()]
            # zipfile reads no more than a member's stated size.
            if len(members) > _MOST_MEMBERS or sum(member.file_size for member in members) > MAX_DOWNLOAD_BYTES:
                raise DownloadError(f"the archive holds over {_MOST_MEMBERS:,} files or {MAX_DOWNLOAD_BYTES:,} bytes")
            for member, parts in [(member, _safe_parts(member)) for member in members]:
                target = folder.joinpath(*parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                with opened.open(member) as source, target.open("xb") as file:
                    shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise PassingError(f"the archive is damaged ({error})") from error
    except (FileExistsError, NotADirectoryError, RuntimeError) as error:  # a name used twice, a password, a rare method
        raise DownloadError(f"the archive cannot be unpacked ({error})") from error


def _safe_parts(member: zipfile.ZipInfo) -> list[str]:
    # Servers write names with a leading slash, and mean the archive's own top.
    parts = [part for part in member.filename.replace("\\", "/").split("/") if part not in ("", ".")]
    escapes = not parts or any(part == ".." or ":" in part or len(part.encode()) > 255 for part in parts)
    if escapes or stat.S_ISLNK(member.external_attr >> 16):
        raise DownloadError(f"the archive is unsafe: {member.filename!r} is a link, or leads out of its folder")
    return parts
