"""Usage: lmdb_writers.py DIRECTORY pwrite|writemap

Three processes make 50 commits each. Each reads, through LMDB's mapping, what the others wrote.
"""

import multiprocessing
import sys

import lmdb


def write() -> None:
    with lmdb.open(sys.argv[1], map_size=8 << 20, writemap=sys.argv[2] == "writemap") as db:
        for _ in range(50):
            with db.begin(write=True) as transaction:
                number = int(transaction.get(b"commits", b"0")) + 1
                transaction.put(b"commits", b"%d" % number)
                transaction.put(b"page%d" % (number % 20), b"%05d" % number * 1000)


if __name__ == "__main__":
    writers = [multiprocessing.Process(target=write) for _ in range(3)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    sys.exit(any(writer.exitcode for writer in writers))
