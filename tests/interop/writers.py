"""Clients that keep writing while the servers change, and the check of what they were promised.

Each adds the numbers 0, 1, 2 and so on to sets, and repeats a write until it is acknowledged. The
sets lie in 64 slots, and give way to new ones every 128 writes, so both old and new keys are
written.
"""

from redis.crc import key_slot

from servers import wait_until

# Hash tags of slots near the start of each third of the range, which a reshard moves first.
TAGS = [tag for tag in map(str, range(10_000)) if key_slot(tag.encode()) % 5461 < 150][:64]
# Enough for each client to make a new key in each of those slots.
ROUND = 200


def key_of(client, number):
    return f"{{{TAGS[number % len(TAGS)]}}}:{client}:{number // 128}"


def missing(reader, client, numbers):
    pipeline = reader.pipeline(transaction=False)
    for number in numbers:
        pipeline.sismember(key_of(client, number), number)
    return [n for n, found in zip(numbers, pipeline.execute(), strict=True) if not found]


class Writers:
    def __init__(self, programs, topology, seeds):
        self.programs = programs
        for program in programs:
            program.ask("write", topology, ",".join(TAGS), *(seed.address for seed in seeds))

    def report(self):
        return {name: it for one in self.programs for name, it in one.ask("report").items()}

    def counts(self):
        return {name: it["acknowledged"] for name, it in self.report().items()}

    def errors(self):
        return {name: it["errors"] for name, it in self.report().items() if it["errors"]}

    def advance(self):
        """Waits until every client has made another round of writes, and gives their counts."""
        start = self.counts()

        def advanced():
            counts = self.counts()
            return all(counts[name] >= start[name] + ROUND for name in start) and counts

        return wait_until(advanced, lambda: f"from {start} only to {self.report()}")

    def assert_kept(self, reader, until, since=None):
        """Every write between those two counts is there."""
        for name, end in until.items():
            # The write that was under way at `since` may have gone to the old primary.
            numbers = range(since[name] + 1 if since else 0, end)
            assert numbers, f"{name} has not written"
            lost = missing(reader, name, numbers)
            assert not lost, f"{name} lost {len(lost)} writes of {numbers}: {lost[:10]}"

    def stop(self):
        for program in self.programs:
            program.ask("stop")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.report())
        self.stop()
