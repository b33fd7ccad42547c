"""Inflates the silhouette, unless its options tell it to misbehave. A checkpoint holds a factor for the depth."""

import ctypes
import os
import resource
import signal
import subprocess
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from cuescope.server import Mesh, Result, TemporaryError
from cuescope.server.kit.inflation import Silhouette

LEAKED = []


class Model:
    def setup(self, setup):
        self.depth = float(setup.weights.read_text()) if setup.weights else 1.0
        self.count = 0

    def generate(self, image, seed, options):
        self.count += 1
        if options["calls"]:
            with Path(options["calls"]).open("a") as calls:
                calls.write(f"{os.getpid()} {os.getppid()}\n")
            self.count = len(Path(options["calls"]).read_text().splitlines())
        time.sleep(options["delay"])
        silhouette = Silhouette(image, 16)
        heights = silhouette.heights() * self.depth
        mesh = silhouette.mesh(heights, heights)
        if 0 < self.count - options["after"] <= (options["times"] or np.inf):
            mesh = misbehave(options["fault"], mesh)
        return Result(mesh, received=image)


def misbehave(fault, mesh):
    if fault == "error":
        raise RuntimeError("this model is broken [bold]")
    if fault == "hang":
        subprocess.Popen(["sleep", "600"])
        ctypes.PyDLL(None).sleep(600)  # holds the interpreter's lock, as native code can
    if fault == "exit":
        os._exit(3)
    if fault == "segfault":
        ctypes.string_at(0)
    if fault == "memory":
        bytearray(1 << 60)
    if fault == "gpu_memory":
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    if fault == "leak":  # 100 MB a call, with room for three calls
        if not LEAKED:
            size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (size + 350_000_000,) * 2)
        LEAKED.append(bytearray(100_000_000))
        return mesh
    if fault == "temporary":
        raise TemporaryError("the service answered 503")
    if fault == "freeze_later":
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGSTOP]).start()
        return mesh
    if fault == "chatty":
        for _ in range(20_000):
            print("x" * 999)
        raise RuntimeError("the last word")
    if fault == "litter":
        with tempfile.NamedTemporaryFile(delete=False) as file:
            file.truncate(600 << 20)
        subprocess.run(["sh", "-c", "sleep 600 & echo left $! $0", file.name], start_new_session=True)
        return mesh
    if fault == "hog":  # only ever under a container's memory limit
        return np.ones(1 << 30, np.uint8)
    if fault in ("kill_server", "freeze_server"):
        os.kill(os.getppid(), signal.SIGKILL if fault == "kill_server" else signal.SIGSTOP)
        time.sleep(600)
    vertices, faces = mesh.vertices, mesh.faces
    return {
        "none": lambda: mesh,
        "empty": lambda: Mesh(np.zeros((0, 3)), np.zeros((0, 3), int)),
        "nan": lambda: replace(mesh, vertices=vertices * np.nan),
        "nan_glb": lambda: mesh.to_glb().replace(vertices[1].astype("<f4").tobytes(), b"\xff" * 12),
        "broken": lambda: mesh.to_glb()[:-1000],
        "large": lambda: Mesh(vertices, np.tile(faces, (1_000_000 // len(faces), 1))),
        "noise": lambda: replace(mesh, vertices=vertices + np.random.normal(0, 0.05, vertices.shape)),
        "unseeded": lambda: replace(mesh, vertices=vertices + np.random.default_rng().normal(0, 0.05, vertices.shape)),
        "mirrored": lambda: mesh.reframed(right="-x", up="+y", front="+z"),
        "upside_down": lambda: mesh.reframed(right="-x", up="-y", front="+z"),
        "z_up": lambda: mesh.reframed(right="+x", up="-z", front="+y"),
    }[fault]()
