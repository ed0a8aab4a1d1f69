"""disk-objectstore as a command: `add FOLDER FILE` or `verify FOLDER`."""

import itertools
import sys

from disk_objectstore import Container


def main(verb, folder, path=None):
    container = Container(folder)
    if verb == "verify":
        return 0 if container.validate().is_valid() else 1
    container.init_container(clear=True)
    with open(path, "rb") as lines:
        while some := list(itertools.islice(lines, 50_000)):
            container.add_objects_to_pack(some, compress=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
