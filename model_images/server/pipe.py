"""Messages between the server and the model's process: plain values, as the two may run different Pythons."""

from __future__ import annotations

import pickle
from multiprocessing.connection import Connection
from typing import Any

Message = dict[str, Any]


def send(connection: Connection, message: Message) -> None:
    connection.send_bytes(pickle.dumps(message, protocol=4))


def receive(connection: Connection) -> Message:
    message: Message = pickle.loads(connection.recv_bytes())
    return message
