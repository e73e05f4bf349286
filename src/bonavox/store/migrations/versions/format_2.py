"""Add challenges, API keys, watchlists, consent, retention and moves between encoders."""

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    LargeBinary,
    String,
    UniqueConstraint,
    false,
    inspect,
)

revision = "2"
down_revision = "1"


def upgrade() -> None:
    # A file backup of the data in format 1 may be put beside a key store that has moved on.
    if not inspect(op.get_bind()).has_table("challenges", "keys"):
        _add_key_tables()
    for name in ("revision", "erasures"):
        op.add_column("store", Column(name, BigInteger, nullable=False, server_default="0"))
    op.add_column("speakers", Column("last_used_at", Double, nullable=False, server_default="0"))
    op.add_column("speakers", Column("revision", BigInteger, nullable=False, server_default="0"))
    op.add_column("speakers", Column("sealed_consent", LargeBinary))
    op.add_column("speakers", Column("consent_at", Double))
    op.add_column("speakers", Column("next_encoder_version", String))
    op.add_column("speakers", Column("sealed_next_voiceprint", LargeBinary))
    op.create_index("speakers_by_revision", "speakers", ["revision"])
    op.create_index("speakers_by_last_use", "speakers", ["last_used_at"])
    op.add_column("audit_log", Column("actor", String))
    for name in ("challenged", "flagged"):
        op.add_column("audit_log", Column(name, Boolean, nullable=False, server_default=false()))
    op.execute("UPDATE store SET encoder = encoder || '-1'")
    op.execute(
        "UPDATE speakers SET last_used_at = coalesce((SELECT max(time) FROM audit_log"
        " WHERE speaker_id = speakers.id AND decision = 'accept'), created_at)"
    )
    if op.get_bind().dialect.name == "postgresql":
        for table in ("fingerprints", "attempts", "audit_log"):
            op.alter_column(table, "id", type_=BigInteger)
            op.execute(f"ALTER SEQUENCE {table}_id_seq AS bigint")


def _add_key_tables() -> None:
    op.create_table(
        "opt_outs",
        Column("name", String, primary_key=True),
        Column("time", Double, nullable=False),
        schema="keys",
    )
    op.create_table(
        "challenges",
        Column("id", String, primary_key=True),
        *(Column(name, String, nullable=False) for name in ("name", "kind", "prompt")),
        *(Column(name, Double, nullable=False) for name in ("issued_at", "expires_at")),
        Column("spent", Boolean, nullable=False),
        Column("issuer", String),
        Column("token_hash", String, unique=True),
        Column("charge", BigInteger),
        Column("outcome", String),
        schema="keys",
    )
    op.create_index("challenges_by_name", "challenges", ["name", "issued_at"], schema="keys")
    op.create_index("challenges_by_time", "challenges", ["issued_at"], schema="keys")
    op.create_table(
        "api_keys",
        Column("name", String, primary_key=True),
        Column("key_hash", String, nullable=False, unique=True),
        Column("scopes", String, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("revoked", Boolean, nullable=False),
        schema="keys",
    )
    op.create_table(
        "watched",
        Column("id", String, primary_key=True),
        *(Column(n, String, nullable=False) for n in ("watchlist", "name", "encoder_version")),
        *(Column(n, LargeBinary, nullable=False) for n in ("wrapped_key", "sealed_voiceprint")),
        Column("added_at", Double, nullable=False),
        Column("revision", BigInteger, nullable=False),
        UniqueConstraint("watchlist", "name"),
        schema="keys",
    )
