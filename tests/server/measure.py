#!/usr/bin/env python3
"""Measures what the server costs, on Linux: `measure.py SIMLOOP [SCENARIO] [--seconds N]`."""

import argparse
import contextlib
import http.client
import json
import os
import statistics
import subprocess
import tempfile
import threading
import time

POLLERS = 50
COMMANDS = 500


@contextlib.contextmanager
def serve(options, *flags):
    """Yields the server's process id and address, once it has settled."""
    with tempfile.TemporaryDirectory() as saves:
        words = [options.simloop, "serve", *filter(None, [options.scenario]), "--saves", saves]
        words += ["--listen", "127.0.0.1:0", "--log", "error", "--no-console", *flags]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = server.stdout.readline().strip().removeprefix("listening on http://")
                time.sleep(1)
                yield server.pid, address
            finally:
                server.terminate()


def get_status(connection):
    connection.request("GET", "/api/status")
    return connection.getresponse().read()


def cpu_seconds(pid):
    """Of all its threads. Unlike `stat`, `schedstat` counts nanoseconds."""
    total = 0
    for thread in os.listdir(f"/proc/{pid}/task"):
        with open(f"/proc/{pid}/task/{thread}/schedstat") as file:
            total += int(file.read().split()[0])
    return total / 1e9


def idle_cost(options, *flags):
    with serve(options, *flags) as (pid, _):
        before = cpu_seconds(pid)
        time.sleep(options.seconds)
        return f"{100 * (cpu_seconds(pid) - before) / options.seconds:.2f}% of a core"


def speed_under_polling(options, speed):
    """Simulated over wall time, while each poller asks again as soon as it has its answer."""
    with serve(options, "--speed", str(speed)) as (_, address):
        done, answers = threading.Event(), [0] * POLLERS

        def poll(index):
            connection = http.client.HTTPConnection(address)
            while not done.is_set():
                get_status(connection)
                answers[index] += 1

        def clocks():
            status = json.loads(get_status(http.client.HTTPConnection(address)))
            return status["simulated_seconds"], status["wall_seconds"], sum(answers)

        pollers = [threading.Thread(target=poll, args=[index]) for index in range(POLLERS)]
        for poller in pollers:
            poller.start()
        first = clocks()
        time.sleep(options.seconds)
        simulated, wall, count = (end - start for start, end in zip(first, clocks()))
        done.set()
        for poller in pollers:
            poller.join()
        return f"{simulated / wall:.3f}x achieved, {count / wall:,.0f} answers a second"


def command_times(options, *flags):
    """From sending a command to its answer, with each sent as soon as the last is answered."""
    with serve(options, *flags) as (_, address):
        connection, times = http.client.HTTPConnection(address), []
        for _ in range(COMMANDS):
            started = time.perf_counter()
            connection.request("POST", "/api/command", options.command)
            answer = connection.getresponse()
            body = answer.read()
            times.append(1e3 * (time.perf_counter() - started))
            if answer.status != 200:
                raise SystemExit(f"the command is refused: {body.decode()}")
        return f"median {statistics.median(times):.2f} ms, mean {statistics.mean(times):.2f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simloop")
    parser.add_argument("scenario", nargs="?", help="default: the demo")
    parser.add_argument("--seconds", type=float, default=30, help="of each measurement")
    parser.add_argument("--command", default='{"do": "speed", "value": 1}', help="to time, as JSON")
    options = parser.parse_args()
    print("a command at 1x:", command_times(options))
    print("a command while paused:", command_times(options, "--paused"))
    print("at 1x:", idle_cost(options))
    print("paused:", idle_cost(options, "--paused"))
    for speed in (1, 8):
        print(f"{POLLERS} pollers at {speed}x:", speed_under_polling(options, speed))


if __name__ == "__main__":
    main()
