"""The example price lists that ship with the package."""

from pathlib import Path

from accounting.usage.groups.known_names import nearest

# The wheel carries them inside this package; a checkout has them at its top.
_PACKAGE = Path(__file__).parent
FOLDER = (
    _PACKAGE / "lists" if (_PACKAGE / "lists").is_dir() else _PACKAGE.parents[2] / "examples" / "policies"
)


def example(name: str) -> str:
    """Return the text of an example, or raise ValueError with the names that there are."""
    files = {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}
    if not (path := files.get(name.removesuffix(".toml"))):
        unknown = f"There is none named {name!r}.{nearest(name, files)} " if name else ""
        raise ValueError(f"{unknown}Give one of {', '.join(files)}.")
    return path.read_text(encoding="utf-8")
