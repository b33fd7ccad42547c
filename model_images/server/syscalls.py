"""Sees each path that the model's process, its native code and its children ask Linux for.

A seccomp filter holds each such call until a thread of the server has noted it; see seccomp_unotify(2). Nothing is
refused or altered.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import re
import select
import shutil
import socket
import struct
import subprocess
import threading
import uuid
from pathlib import Path
from typing import Callable

# By number on x86-64: what the call does, and which arguments are its folder's descriptor, its path and its flags.
_CALLS: dict[int, tuple[str, int | None, int, int | None]] = {
    2: ("open", None, 0, 1),
    257: ("open", 0, 1, 2),
    59: ("open", None, 0, None),  # execve
    **dict.fromkeys((4, 6, 21), ("look", None, 0, None)),  # stat, lstat, access
    **dict.fromkeys((262, 269, 332, 439), ("look", 0, 1, None)),  # newfstatat, faccessat, statx, faccessat2
    89: ("link", None, 0, None),  # readlink
    267: ("link", 0, 1, None),
    **dict.fromkeys((83, 85), ("write", None, 0, None)),  # mkdir, creat
    258: ("write", 0, 1, None),  # mkdirat
    **dict.fromkeys((82, 86, 88), ("write", None, 1, None)),  # rename, link, symlink
    **dict.fromkeys((264, 265, 316), ("write", 2, 3, None)),  # renameat, linkat, renameat2
    266: ("write", 1, 2, None),  # symlinkat
}
_SECCOMP, _SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE, _NO_NEW_PRIVS = 317, 1, 1 << 3, 1 << 5, 38
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_X86_64, _ALLOW, _NOTIFY = 0xC000003E, 0x7FFF0000, 0x7FC00000
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_WORKING_FOLDER, _LONGEST_PATH = -100, 4096


def _kernel() -> tuple[int, ...]:
    system = os.uname()
    is_known = (system.sysname, system.machine) == ("Linux", "x86_64")
    return tuple(map(int, re.findall(r"\d+", system.release)[:2])) if is_known else ()


def submit(address: str) -> bool:
    """Puts this process and its later children under the Supervisor at that address, if the system allows it."""
    if _kernel() < (5, 5):
        return False
    if not Path("/dev/nvidia-uvm").exists() and (loader := shutil.which("nvidia-modprobe")):
        subprocess.call([loader, "-u", "-c=0"])  # CUDA would run it, but under the filter it loses its setuid
    program = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 0, len(_CALLS) + 1, _X86_64), (_LOAD, 0, 0, 0)]
    program += [(_JUMP_IF_EQUAL, len(_CALLS) - index, 0, number) for index, number in enumerate(_CALLS)]
    program += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    flags = _NEW_LISTENER | (_WAIT_KILLABLE if _kernel() >= (5, 19) else 0)
    libc = ctypes.CDLL(None)
    with socket.socket(socket.AF_UNIX) as channel:
        try:
            channel.connect(address)
        except OSError:
            return False
        channel.sendall(struct.pack("P", ctypes.addressof(code)))
        if not channel.recv(1):  # the server may not read our memory, where the paths are
            return False
        libc.prctl(*map(ctypes.c_long, (_NO_NEW_PRIVS, 1, 0, 0, 0)))
        listener = libc.syscall(*map(ctypes.c_long, (_SECCOMP, _SET_MODE_FILTER, flags)), header)
        if listener < 0:
            return False
        channel.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))])
    os.close(listener)
    return True


class Supervisor:
    """Calls `note(kind, path, flags)` from a thread of its own, before each call goes on."""

    def __init__(self, note: Callable[[str, str, int], None]) -> None:
        self.address = f"\0cuescope-{uuid.uuid4().hex}"
        self._note, self._closed = note, False
        if _kernel():
            door = socket.socket(socket.AF_UNIX)
            door.bind(self.address)
            door.listen()
            threading.Thread(target=self._run, args=[door], daemon=True).start()

    def close(self) -> None:
        self._closed = True

    def _run(self, door: socket.socket) -> None:
        with door:
            listener = self._admit(door)
        if listener is None:
            return
        try:
            while self._is_ready(listener):
                with contextlib.suppress(OSError):  # the caller was interrupted or killed
                    self._answer(listener)
        finally:
            os.close(listener)

    def _admit(self, door: socket.socket) -> int | None:
        with contextlib.suppress(OSError, struct.error, IndexError):
            if self._is_ready(door.fileno()):
                with door.accept()[0] as channel:
                    pid = struct.unpack("3i", channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
                    _text_at(pid, *struct.unpack("P", channel.recv(8)))
                    channel.sendall(b".")
                    return socket.recv_fds(channel, 1, 1)[1][0]
        return None

    def _is_ready(self, descriptor: int) -> bool:
        waiting = select.poll()
        waiting.register(descriptor, select.POLLIN)
        while not self._closed:
            if events := waiting.poll(1000):
                return bool(events[0][1] & select.POLLIN)
        return False

    def _answer(self, listener: int) -> None:
        notification = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, notification)
        ticket, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
        try:
            kind, folder_at, path_at, flags_at = _CALLS[number]
            if arguments[path_at] and (path := _text_at(pid, arguments[path_at])):
                if not path.startswith("/"):
                    folder = _WORKING_FOLDER if folder_at is None else ctypes.c_int(arguments[folder_at]).value
                    link = "cwd" if folder == _WORKING_FOLDER else f"fd/{folder}"
                    path = f"{Path(f'/proc/{pid}/{link}').readlink()}/{path}"
                self._note(kind, path, 0 if flags_at is None else arguments[flags_at])
        finally:
            fcntl.ioctl(listener, _SEND, bytearray(_RESPONSE.pack(ticket, 0, 0, _CONTINUE)))


def _text_at(pid: int, address: int) -> str:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.fsdecode(os.pread(memory, _LONGEST_PATH, address & (1 << 63) - 1).partition(b"\0")[0])
    finally:
        os.close(memory)
