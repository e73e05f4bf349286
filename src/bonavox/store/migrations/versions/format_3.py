"""Add earlier consents, inconclusive attempts, kinds of fingerprints and details in the log."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, String, inspect

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "earlier_consents",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("speaker_id", String, nullable=False),
        Column("sealed", LargeBinary, nullable=False),
        Column("time", Double, nullable=False),
    )
    op.create_index("earlier_consents_by_speaker", "earlier_consents", ["speaker_id"])
    for name in ("refilled_at", "paused_until"):
        op.add_column("speakers", Column(name, Double, nullable=False, server_default="0"))
    state = ["enrolled_at", "needs_unlock", "locked_until", "paused_until", "id"]
    op.create_index("speakers_by_state", "speakers", state)
    op.create_index("audit_log_by_action", "audit_log", ["action", "id"])
    op.add_column("audit_log", Column("watched_scores", String))
    op.add_column("audit_log", Column("sealed_requested_action", LargeBinary))

    op.add_column("fingerprints", Column("kind", String, nullable=False, server_default="accepted"))
    op.add_column("fingerprints", Column("call_id", String))
    op.execute("UPDATE fingerprints SET kind = 'enrolled' WHERE from_enrollment")
    op.drop_index("fingerprints_by_speaker", "fingerprints")
    op.drop_column("fingerprints", "from_enrollment")
    op.create_index("fingerprints_by_speaker", "fingerprints", ["speaker_id", "kind", "id"])

    # The key store has its tables already if only the data comes from an older backup.
    op.create_table(
        "outbox",
        Column("id", String, primary_key=True),
        Column("receiver", String, nullable=False),
        Column("speaker_id", String),
        Column("sealed", LargeBinary, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("due_at", Double, nullable=False),
        Column("tries", Integer, nullable=False),
        schema="keys",
        if_not_exists=True,
    )
    op.create_table(
        "token_flows",
        Column("id", String, primary_key=True),
        *(Column(name, String, nullable=False) for name in ("kind", "name")),
        Column("token_hash", String, nullable=False, unique=True),
        *(Column(n, Double, nullable=False) for n in ("started_at", "expires_at", "judging_until")),
        *(Column(name, Integer, nullable=False) for name in ("most_tries", "tries")),
        Column("ended", Boolean, nullable=False),
        *(Column(name, String) for name in ("issuer", "outcome", "challenge_id", "consent")),
        schema="keys",
        if_not_exists=True,
    )
    present = {
        column["name"] for column in inspect(op.get_bind()).get_columns("challenges", "keys")
    }
    with op.batch_alter_table("challenges", schema="keys") as challenges:
        for name in sorted(present & {"issuer", "token_hash", "outcome"}):
            challenges.drop_column(name)
    for index, table, columns in (
        ("outbox_by_time", "outbox", ["receiver", "due_at"]),
        ("token_flows_by_name", "token_flows", ["name"]),
        ("token_flows_by_time", "token_flows", ["expires_at"]),
    ):
        op.create_index(index, table, columns, schema="keys", if_not_exists=True)

    op.create_table(
        "calls",
        Column("id", String, primary_key=True),
        Column("started_at", Double, nullable=False),
        Column("seen_at", Double, nullable=False),
        Column("phase", String, nullable=False),
        Column("source", String, nullable=False),
        Column("issuer", String),
        Column("stream", String),
        Column("seconds", Double, nullable=False),
        Column("speech_seconds", Double, nullable=False),
        Column("speaker", String),
        Column("claims", Integer, nullable=False),
        Column("discreet", Boolean, nullable=False),
        Column("takes_claims", Boolean, nullable=False),
        Column("enrolled_as", String),
        Column("keeps_voice", Boolean, nullable=False),
        Column("wrapped_key", LargeBinary, nullable=False),
        Column("sealed_findings", LargeBinary, nullable=False),
        Column("sealed_voice", LargeBinary),
        schema="keys",
        if_not_exists=True,
    )
    op.add_column("audit_log", Column("call_id", String))
    op.create_index("audit_log_by_call", "audit_log", ["call_id"])
