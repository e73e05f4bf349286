"""Open, create and migrate the store, and hand out its transactions."""

import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, insert, inspect, select, text, update

from bonavox.errors import StoreError
from bonavox.settings import Settings
from bonavox.store import schema
from bonavox.store.engines import Database, open_database
from bonavox.store.fallback import warn_of_fallback
from bonavox.store.master_key import MasterKeyFile, key_check
from bonavox.store.transaction import Transaction

# Alembic keeps the running migration in module state.
_ALEMBIC_IN_USE = threading.Lock()
_STATE = select(schema.store, schema.key_store.c.master_key_check).join(
    schema.key_store, schema.store.c.tenant == schema.key_store.c.tenant
)


def master_key_file(settings: Settings) -> MasterKeyFile:
    return MasterKeyFile(settings.master_key_file or settings.home / "master.key")


class Rotation(NamedTuple):
    """The files that hold the two keys afterwards."""

    new_key: Path | None
    old_key: Path | None


def store_exists(settings: Settings) -> bool:
    """Whether there is a store where the settings point. Looking creates nothing."""
    database = open_database(settings)
    try:
        if database.files and not any(map(os.path.exists, database.files)):
            return False
        with database.connection() as connection:
            return not is_empty(database, connection)
    finally:
        database.engine.dispose()


def require_store(settings: Settings) -> None:
    if not store_exists(settings):
        raise StoreError(
            f"There is no store at {open_database(settings).data_place}. Check BONAVOX_HOME and "
            "BONAVOX_DATABASE_URL. `bonavox enroll` and `bonavox serve` create one."
        )


class Store:
    def __init__(self, settings: Settings, database: Database | None = None) -> None:
        self.database = database or open_database(settings)
        self._key_file = master_key_file(settings)
        self._known = b"", b""
        try:
            with self.database.connection() as connection:
                ready = not is_empty(self.database, connection) and _is_current(connection)
            with self.database.connection(alone=not ready) as connection:
                if not ready:
                    self._create_or_migrate(connection)
                warn_of_fallback(self._begin(connection, None), settings)
        except StoreError:
            self.close()
            raise

    @contextmanager
    def transaction(
        self, actor: str | None = None, *, alone: bool = False, snapshot: bool = False
    ) -> Iterator[Transaction]:
        """Open a transaction.

        Those that touch one name run in turn, across threads and machines.
        """
        with self.database.connection(alone=alone, snapshot=snapshot) as connection:
            yield self._begin(connection, actor)

    def rotate_master_key(self, now: float) -> Rotation:
        """Wrap every key anew. Killed at any point, the store opens with one key or the other."""
        with self.transaction(alone=True) as transaction:
            _, old = self._known
            key = self._key_file.next(old)
            transaction.speakers.rewrap(key)
            transaction.watchlists.rewrap(key)
            transaction.calls.rewrap(key)
            transaction.webhooks.rewrap(key)
            check = key_check(key, transaction.tenant)
            transaction.connection.execute(update(schema.key_store).values(master_key_check=check))
            transaction.audit.add("rotate_key", None, now)
        # Opening with the new key moves it into place, while no other rotation can start.
        with self.transaction():
            return Rotation(self._key_file.holding(key), self._key_file.holding(old))

    def close(self) -> None:
        self.database.engine.dispose()

    def _begin(self, connection: Connection, actor: str | None) -> Transaction:
        state = connection.execute(_STATE).one_or_none()
        if state is None:
            keys, data = self.database.keys_place, self.database.data_place
            raise StoreError(f"{keys} belongs to another store than {data}.")
        # Checked every time, so that nothing is sealed under a key that was rotated away.
        check, key = self._known
        if check != state.master_key_check:
            key = self._key_file.matching(state.master_key_check, state.tenant)
            self._known = state.master_key_check, key
        return Transaction(connection, key, state, actor)

    def _create_or_migrate(self, connection: Connection) -> None:
        # Another process may have done it while this one waited for the lock.
        if is_empty(self.database, connection):
            self._create(connection)
        elif not _is_current(connection):
            run_migrations(connection)

    def _create(self, connection: Connection) -> None:
        tenant = uuid.uuid4().hex
        check = key_check(self._key_file.first(), tenant)
        run_migrations(connection)
        connection.execute(insert(schema.store).values(tenant=tenant))
        connection.execute(insert(schema.key_store).values(tenant=tenant, master_key_check=check))


def is_empty(database: Database, connection: Connection) -> bool:
    has_data = inspect(connection).has_table(schema.VERSION_TABLE)
    has_keys = inspect(connection).has_table(schema.key_store.name, schema.KEY_SCHEMA)
    if has_data != has_keys:
        lost = database.keys_place if has_data else database.data_place
        raise StoreError(f"Half of the store is missing: restore {lost}.")
    return not has_data


def _is_current(connection: Connection) -> bool:
    version = connection.scalar(text(f"SELECT version_num FROM {schema.VERSION_TABLE}"))
    if version not in map(str, range(1, int(schema.FORMAT_VERSION) + 1)):
        raise StoreError(
            f"The store has format {version}, and this Bonavox reads up to format "
            f"{schema.FORMAT_VERSION}. Upgrade Bonavox."
        )
    return bool(version == schema.FORMAT_VERSION)


def run_migrations(connection: Connection) -> None:
    from alembic import command, config

    if connection.dialect.name == "postgresql":
        connection.execute(text(f"CREATE SCHEMA IF NOT EXISTS {schema.KEY_SCHEMA}"))
    options = config.Config(attributes={"connection": connection})
    options.set_main_option("script_location", "bonavox.store:migrations")
    with _ALEMBIC_IN_USE:
        command.upgrade(options, schema.FORMAT_VERSION)
