"""The checks that are made from outside the client, once it has ended."""

from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

# More than the client ever has in flight.
MOST_IN_FLIGHT = 600
LEAST_VERIFIED_SHARE = 0.8
MOST_MEMORY_GROWTH = 1.1
# Dispatch moves a loop from thread to thread, and each of malloc's arenas takes a while to meet its own peak.
SAMPLES_TO_SETTLE = 4 * 120


class Verdict:
    def __init__(self) -> None:
        self.counts: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self.failures: list[str] = []

    def add(self, lines: str) -> None:
        """Takes in what the client or the relay printed."""
        for line in lines.splitlines():
            section, name, count = line.split("\t")
            self.counts[section][name] = int(count)

    def require(self, holds: bool, failure: str) -> None:
        if not holds:
            self.failures.append(failure)

    def check_posts(self, folder: Path, kills: int) -> None:
        """Holds what the client believes of each POST against what nginx logged."""
        words = (folder / "posts.log").read_text().split()
        seen, workers = Counter(words[::2]), set(words[1::2])
        seen.pop("-", None)  # The head was cut before its id.
        words = (folder / "ledger").read_text().split()
        beliefs = dict(zip(words[::2], words[1::2], strict=True))
        twice = [post for post, count in seen.items() if count > 1]
        denied = [post for post in seen if beliefs.get(post, "unsent") == "unsent"]
        # nginx logs after it answers, so a kill can lose lines. Many more would mean that the log proves nothing.
        unlogged = sum(belief == "answered" and post not in seen for post, belief in beliefs.items())
        self.require(not twice, f"{len(twice)} POSTs arrived twice, such as {twice[:5]}")
        self.require(not denied, f"{len(denied)} POSTs arrived that were reported as unsent, such as {denied[:5]}")
        self.require(unlogged <= kills * MOST_IN_FLIGHT, f"{unlogged} answered POSTs are not in the log")
        self.counts["total"] |= {"POSTs in nginx's log": len(seen), "POSTs seen twice": len(twice)}
        # Each start and each reload that took effect brings a new worker.
        self.counts["fault"] |= {"nginx: reloaded": max(0, len(workers) - kills - 1), "nginx: killed": kills}

    def check_memory(self, log: str) -> None:
        """The first half is the warm-up. Medians keep a moment with many large bodies from deciding."""
        samples = [[int(word) for word in line.split()] for line in log.splitlines()]
        sixth = len(samples) // 6
        if sixth < 5:
            return self.require(False, "the run was too short to judge its memory")
        print("Medians by tenth of the run, in MiB:")
        for column, kind in enumerate(("resident", "allocated", "free in arenas")):
            tenths = (samples[len(samples) * tenth // 10 : len(samples) * (tenth + 1) // 10] for tenth in range(10))
            print(f"{kind:16}", *(f"{median(row[column] for row in rows) / 1024:6.1f}" for rows in tenths))
        for column, kind in enumerate(("resident", "allocated")):
            series = [sample[column] for sample in samples]
            early, late = int(median(series[3 * sixth : 4 * sixth])), int(median(series[-sixth:]))
            self.counts["total"] |= {f"{kind} KiB after warm-up": early, f"{kind} KiB at the end": late}
            if kind == "resident" and len(samples) < SAMPLES_TO_SETTLE:
                print("Resident memory is judged only in runs of two minutes or more.")
            else:
                self.require(late <= early * MOST_MEMORY_GROWTH, f"{kind} memory grew from {early} to {late} KiB")

    def check_coverage(self) -> None:
        for section in ("verified", "over", "fault"):
            for name, count in self.counts[section].items():
                self.require(count > 0, f'"{name}" never happened; a longer run may be needed')
        share = sum(self.counts["verified"].values()) / self.counts["total"]["requests"]
        self.require(share >= LEAST_VERIFIED_SHARE, f"only {share:.0%} of the requests succeeded")

    def show(self) -> None:
        for section, counts in self.counts.items():
            for index, (name, count) in enumerate(counts.items()):
                print(f"{'' if index else section:10}{name:32}{count:>11,}")
        print("\n".join(f"FAILED: {failure}" for failure in self.failures) or "The soak passed.")
