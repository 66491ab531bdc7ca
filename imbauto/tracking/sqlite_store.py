"""Create a SQLite store atomically, and check that an existing one can be opened."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import sqlalchemy

from imbauto.errors import ImbAutoError
from imbauto.files import has_content, write_atomically

BUSY_TIMEOUT_SECONDS = 10


def get_path(uri: str) -> Path:
    return Path(sqlalchemy.make_url(uri).database or "").resolve()


def to_absolute_uri(uri: str) -> str:
    """Make the path in `uri` absolute. MLflow caches engines by URI across directory changes."""
    url = sqlalchemy.make_url(uri).set(database=str(get_path(uri)))
    unescaped_uri = f"{url.drivername}:///{url.database}"
    return unescaped_uri if sqlalchemy.make_url(unescaped_uri) == url else url.render_as_string()


def precompute_schema(uri: str) -> None:
    """If the store is missing, run its migrations in memory, without writing a file."""
    if not has_content(get_path(uri)):
        _build_empty_store()


def create_if_missing(path: Path) -> None:
    """Create the store atomically, since MLflow's own creation is unsafe under races and kills."""
    # Connecting to a missing store creates an empty file, which is treated as missing.
    if not has_content(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path, overwrite=False) as temporary_path:
            temporary_path.write_bytes(_build_empty_store())


def check_readable(path: Path) -> None:
    """Reject a file that is not a SQLite database, which MLflow would retry for 100 s."""
    uri = f"{path.as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(uri, timeout=BUSY_TIMEOUT_SECONDS, uri=True)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.Error as error:
        raise ImbAutoError(
            f"{path} cannot be opened as a SQLite store ({error}); expected a readable SQLite "
            "database."
        ) from None


@cache
def _build_empty_store() -> bytes:
    """Return an empty store. Migrating in memory avoids hundreds of disk syncs."""
    from mlflow.store.db.utils import _initialize_tables

    with closing(sqlite3.connect(":memory:")) as connection:
        engine = sqlalchemy.create_engine(
            "sqlite://", creator=lambda: connection, poolclass=sqlalchemy.StaticPool
        )
        _initialize_tables(engine)
        return connection.serialize()
