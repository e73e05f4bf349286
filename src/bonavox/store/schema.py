"""The tables as they are today. A change here needs a migration."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    UniqueConstraint,
    false,
)

FORMAT_VERSION = "3"
VERSION_TABLE = "format_version"
KEY_SCHEMA = "keys"

metadata = MetaData()
# SQLite numbers rows by itself only under the name INTEGER, which has 64 bits there.
_ROW_NUMBER = BigInteger().with_variant(Integer, "sqlite")

# The key store holds whatever an old data backup must not bring back: names, keys, challenges.
speaker_keys = Table(
    "speaker_keys",
    metadata,
    Column("speaker_id", String, primary_key=True),
    Column("name", String, nullable=False, unique=True),
    Column("wrapped_key", LargeBinary, nullable=False),
    schema=KEY_SCHEMA,
)

key_store = Table(
    "key_store",
    metadata,
    Column("tenant", String, primary_key=True),
    Column("master_key_check", LargeBinary, nullable=False),
    schema=KEY_SCHEMA,
)

opt_outs = Table(
    "opt_outs",
    metadata,
    Column("name", String, primary_key=True),
    Column("time", Double, nullable=False),
    schema=KEY_SCHEMA,
)

challenges = Table(
    "challenges",
    metadata,
    Column("id", String, primary_key=True),
    Column("name", String, nullable=False),
    Column("kind", String, nullable=False),
    Column("prompt", String, nullable=False),
    Column("issued_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("spent", Boolean, nullable=False),
    Column("charge", BigInteger),
    Index("challenges_by_name", "name", "issued_at"),
    Index("challenges_by_time", "issued_at"),
    schema=KEY_SCHEMA,
)

token_flows = Table(
    "token_flows",
    metadata,
    Column("id", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("name", String, nullable=False),
    Column("issuer", String),
    Column("token_hash", String, nullable=False, unique=True),
    Column("started_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("most_tries", Integer, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("judging_until", Double, nullable=False),
    Column("ended", Boolean, nullable=False),
    Column("outcome", String),
    Column("challenge_id", String),
    Column("consent", String),
    Index("token_flows_by_name", "name"),
    Index("token_flows_by_time", "expires_at"),
    schema=KEY_SCHEMA,
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("name", String, primary_key=True),
    Column("key_hash", String, nullable=False, unique=True),
    Column("scopes", String, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked", Boolean, nullable=False),
    schema=KEY_SCHEMA,
)

watched = Table(
    "watched",
    metadata,
    Column("id", String, primary_key=True),
    Column("watchlist", String, nullable=False),
    Column("name", String, nullable=False),
    Column("wrapped_key", LargeBinary, nullable=False),
    Column("encoder_version", String, nullable=False),
    Column("sealed_voiceprint", LargeBinary, nullable=False),
    Column("added_at", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),
    UniqueConstraint("watchlist", "name"),
    schema=KEY_SCHEMA,
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", String, primary_key=True),
    Column("receiver", String, nullable=False),
    Column("speaker_id", String),
    Column("sealed", LargeBinary, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("tries", Integer, nullable=False),
    Index("outbox_by_time", "receiver", "due_at"),
    schema=KEY_SCHEMA,
)

calls = Table(
    "calls",
    metadata,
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
    schema=KEY_SCHEMA,
)

store = Table(
    "store",
    metadata,
    Column("tenant", String, primary_key=True),
    Column("encoder", String),
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("erasures", BigInteger, nullable=False, server_default="0"),
)

speakers = Table(
    "speakers",
    metadata,
    Column("id", String, primary_key=True),
    Column("encoder_version", String, nullable=False),
    Column("sealed_voiceprint", LargeBinary, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("enrolled_at", Double),
    Column("rejections_in_a_row", Integer, nullable=False),
    Column("locked_until", Double, nullable=False),
    Column("needs_unlock", Boolean, nullable=False),
    Column("last_used_at", Double, nullable=False, server_default="0"),
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("sealed_consent", LargeBinary),
    Column("consent_at", Double),
    Column("next_encoder_version", String),
    Column("sealed_next_voiceprint", LargeBinary),
    Column("refilled_at", Double, nullable=False, server_default="0"),
    Column("paused_until", Double, nullable=False, server_default="0"),
    Index("speakers_by_revision", "revision"),
    Index("speakers_by_last_use", "last_used_at"),
    Index("speakers_by_state", "enrolled_at", "needs_unlock", "locked_until", "paused_until", "id"),
)

# The latest consent is in `speakers`.
earlier_consents = Table(
    "earlier_consents",
    metadata,
    Column("id", _ROW_NUMBER, primary_key=True),
    Column("speaker_id", String, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Column("time", Double, nullable=False),
    Index("earlier_consents_by_speaker", "speaker_id"),
)

fingerprints = Table(
    "fingerprints",
    metadata,
    Column("id", _ROW_NUMBER, primary_key=True),
    Column("speaker_id", String, nullable=False),
    Column("kind", String, nullable=False, server_default="accepted"),
    Column("call_id", String),
    Column("sealed", LargeBinary, nullable=False),
    Index("fingerprints_by_speaker", "speaker_id", "kind", "id"),
)

attempts = Table(
    "attempts",
    metadata,
    Column("id", _ROW_NUMBER, primary_key=True),
    Column("speaker_id", String, nullable=False),
    Column("decision", String, nullable=False),
    Column("time", Double, nullable=False),
    Index("attempts_by_speaker", "speaker_id", "decision", "time"),
)

audit_log = Table(
    "audit_log",
    metadata,
    Column("id", _ROW_NUMBER, primary_key=True),
    Column("time", Double, nullable=False),
    Column("action", String, nullable=False),
    Column("speaker_id", String),
    Column("decision", String),
    Column("reasons", String, nullable=False),
    Column("speaker_score", Double),
    Column("bonafide_score", Double),
    Column("actor", String),
    Column("challenged", Boolean, nullable=False, server_default=false()),
    Column("flagged", Boolean, nullable=False, server_default=false()),
    Column("watched_scores", String),
    Column("sealed_requested_action", LargeBinary),
    Column("call_id", String),
    Index("audit_log_by_speaker", "speaker_id", "id"),
    Index("audit_log_by_call", "call_id"),
    Index("audit_log_by_action", "action", "id"),
)

ERASED_WITH_SPEAKER = (speaker_keys, earlier_consents, fingerprints, attempts, outbox)
