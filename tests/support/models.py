"""Models and servers that misbehave on request."""

import contextlib
import io
import itertools
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import psutil
from grpc_health.v1 import health, health_pb2_grpc
from PIL import Image, ImageDraw

from cuescope.harness.clients.launcher import LISTENING
from cuescope.proto import model_pb2 as pb
from cuescope.proto import model_pb2_grpc as rpc
from support.command import HARNESS

FAULTY = Path(__file__).with_name("faulty_model")


def faulty(fault="none", *, name="faulty", folder=FAULTY, options=None, **keys):
    """A study's entry for the model in faulty_model/, which lists the faults and options."""
    return {"name": name, "folder": str(folder), "options": {"fault": fault, **(options or {})}, **keys}


def copy_of_faulty(folder):
    """For tests that edit the adapter."""
    return Path(shutil.copytree(FAULTY, folder))


def write_model(folder, source, card=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.py").write_text(source)
    (folder / "model.yaml").write_text(f"name: {folder.name}\n{card}")
    return folder


def disc_png(colour=(200, 60, 20), size=128):
    image = Image.new("RGBA", (size, size))
    ImageDraw.Draw(image).ellipse([size // 8, size // 8, size * 7 // 8, size * 7 // 8], fill=colour)
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextlib.contextmanager
def served(*arguments, **options):
    """Runs `harness serve` on a free port, and yields its address."""
    command = [*HARNESS, "serve", "--port=0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield LISTENING.match(process.stdout.readline())[1]
        finally:
            process.terminate()


def endless_events():
    return itertools.repeat(pb.Event(chunk=pb.Chunk(part=pb.Chunk.MESH, data=bytes(1 << 20))))


def mesh_events(glb, identity="rogue"):
    return [pb.Event(chunk=pb.Chunk(part=pb.Chunk.MESH, data=glb)), pb.Event(outcome=pb.Outcome(identity=identity))]


@contextlib.contextmanager
def rogue_server(events, **description):
    """A server without our runtime, which answers with `events(request, context)`. Yields its address."""

    class Rogue(rpc.ModelServicer, rpc.GeneratorServicer, rpc.EditorServicer):
        def Describe(self, request, context):
            return pb.Description(**{"name": "rogue", "kind": "generator", "identity": "rogue", **description})

        def Unload(self, request, context):
            return pb.UnloadReply()

        def Generate(self, request, context):
            yield from events(request, context)

        Edit = Generate

    server = grpc.server(ThreadPoolExecutor(4))
    rpc.add_ModelServicer_to_server(Rogue(), server)
    rpc.add_GeneratorServicer_to_server(Rogue(), server)
    rpc.add_EditorServicer_to_server(Rogue(), server)
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()
