"""HTTP that retries and resumes, and ZIP archives that need not be trusted."""

import shutil
import stat
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import httpx
import tenacity

MAX_DOWNLOAD_BYTES = 2**31
_ATTEMPTS = 5
_LONGEST_WAIT = 120
_T = TypeVar("_T")
_MOST_MEMBERS = 10_000


class DownloadError(Exception):
    """One item cannot be had."""


class NotFoundError(DownloadError):
    pass


class PassingError(DownloadError):
    """Another attempt may succeed."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


def _pause(state: tenacity.RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "wait", None)
    return float(min(0.25 * 3 ** (state.attempt_number - 1) if asked is None else asked, _LONGEST_WAIT))


class Transfers:
    def __init__(self) -> None:
        # Poly Haven's terms ask that each call names the software.
        headers = {"User-Agent": f"cuescope/{version('cuescope')}"}
        self._client = httpx.Client(headers=headers, follow_redirects=True, timeout=60)
        self.stopped = threading.Event()

    def close(self) -> None:
        self._client.close()

    def _retried(self, attempt: Callable[[], _T]) -> _T:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(PassingError),
            stop=tenacity.stop_after_attempt(_ATTEMPTS) | tenacity.stop_when_event_set(self.stopped),
            wait=_pause,
            sleep=tenacity.sleep_using_event(self.stopped),
            reraise=True,
        )(attempt)

    @contextmanager
    def _reply(self, url: str, headers: dict[str, str] | None = None) -> Iterator[httpx.Response]:
        try:
            with self._client.stream("GET", url, headers=headers) as reply:
                problem = f"{url} answered {reply.status_code} {reply.reason_phrase}"
                if reply.status_code == 404:
                    raise NotFoundError(problem)
                if reply.status_code in (408, 429) or reply.is_server_error:
                    wait = reply.headers.get("Retry-After", "")
                    raise PassingError(problem, int(wait) if wait.isdecimal() else None)
                if reply.is_error and reply.status_code != 416:
                    raise DownloadError(problem)
                yield reply
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects) as error:
            raise DownloadError(f"{url}: {error}") from error
        except httpx.HTTPError as error:
            raise PassingError(f"{url}: {str(error) or type(error).__name__}") from error

    def json(self, url: str) -> Any:
        def attempt() -> Any:
            with self._reply(url) as reply:
                reply.read()
            try:
                return reply.json()
            except ValueError as error:
                raise PassingError(f"{url} did not answer with whole JSON") from error

        return self._retried(attempt)

    def file(self, url: str, partial: Path, accept: Callable[[Path], _T]) -> _T:
        """Completes `partial`, and gives it to `accept`, whose PassingError makes the download start afresh."""

        def attempt() -> _T:
            self._complete(url, partial)
            try:
                return accept(partial)
            except DownloadError:
                partial.unlink()
                raise

        return self._retried(attempt)

    def _complete(self, url: str, partial: Path) -> None:
        partial.touch()
        have = partial.stat().st_size
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
        with self._reply(url, headers) as reply:
            if reply.status_code == 416:  # nothing is left to send
                return
            with partial.open("ab" if reply.status_code == 206 else "wb") as file:
                stated = reply.headers.get("Content-Length", "")
                expected = file.tell() + (int(stated) if stated.isdecimal() else 0)
                for chunk in reply.iter_bytes():
                    if self.stopped.is_set():
                        raise DownloadError("stopped")
                    if max(expected, file.tell()) > MAX_DOWNLOAD_BYTES:
                        file.truncate(0)
                        raise DownloadError(f"{url} is larger than the limit of {MAX_DOWNLOAD_BYTES:,} bytes")
                    file.write(chunk)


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
