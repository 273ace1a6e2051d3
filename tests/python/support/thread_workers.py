"""Workers that are threads here, with a transport of the test's own."""

from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from isoboost import collective
from isoboost.core import XGBoostError


def on_workers(size, work):
    """The future of work(rank) for each."""
    wires = [[SimpleQueue() for _ in range(size)] for _ in range(size)]  # [from][to]

    def worker(rank):
        def exchange(messages):
            for wire, message in zip(wires[rank], messages, strict=True):
                wire.put(message)
            received = [sender[rank].get(timeout=120) for sender in wires]
            if None in received:
                raise ConnectionError("another worker has stopped")
            return received

        try:
            with collective.CommunicatorContext(rank=rank, world_size=size, exchange=exchange):
                return work(rank)
        except XGBoostError:
            for wire in wires[rank]:
                wire.put(None)
            raise

    with ThreadPoolExecutor(size) as pool:
        return [pool.submit(worker, rank) for rank in range(size)]
