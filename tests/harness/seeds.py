"""Seeds for the tests that make random choices."""
import os


def seeds(count):
    """CUDABOX_TEST_SEEDS=FIRST-LAST gives others, for a longer search."""
    first, _, last = os.environ.get("CUDABOX_TEST_SEEDS", f"1-{count}").partition("-")
    return range(int(first), int(last or first) + 1)
