"""File names, as results and messages hold them."""


def label_of(name: str) -> str:
    """Each byte that is not UTF-8 becomes `?`, which as a glob still finds the file."""
    return name.encode(errors="replace").decode()
