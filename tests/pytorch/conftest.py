from collections.abc import Callable, Iterator

import pytest

from ranks import Ranks


@pytest.fixture(scope="session")
def ranks(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[[int], Ranks]]:
    """Gives the group of a size, started on first use."""
    groups: dict[int, Ranks] = {}

    def of_size(size: int) -> Ranks:
        if size not in groups:
            groups[size] = Ranks(size, tmp_path_factory.mktemp("group"))
        return groups[size]

    yield of_size
    for group in groups.values():
        group.close()
