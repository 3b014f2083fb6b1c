"""Fetches a published file once, checks it against its hash, and keeps it in a cache."""

import os
from pathlib import Path

from fantom_cli.core.errors import InputError


def fetch(what: str, url: str, checksum: str, name: str, cache_dir: str | None) -> Path:
    """The cached file `name`. `checksum` reads `md5:19bb...`, and errors call the file `what`."""
    import pooch

    folder = cache_dir or os.environ.get("FANTOM_CACHE_DIR") or pooch.os_cache("fantom")
    target = Path(folder).expanduser().absolute() / name
    downloader = pooch.HTTPDownloader(timeout=20)
    try:
        pooch.retrieve(url, checksum, fname=name, path=target.parent, downloader=downloader)
    except OSError as error:
        raise InputError(
            f"{what} could not be downloaded ({type(error).__name__}): fetch "
            f"{url} and save it as {target}, or point dataset.path at a copy."
        ) from None
    except ValueError:
        kind, digits = checksum.split(":")
        raise InputError(
            f"The file at {url} does not have the {kind.upper()} {digits} and was discarded: "
            "try again, or point dataset.path at a good copy."
        ) from None
    return target
