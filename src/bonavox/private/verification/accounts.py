"""The server's side. Private accounts share names, locks, deletion and the log with the others."""

from dataclasses import dataclass, replace

from bonavox._common.encoders import ENCODERS
from bonavox._common.names import canonical_name
from bonavox.authenticator import Authenticator
from bonavox.authenticator.registry import canonical_consent
from bonavox.errors import ConflictError, ProtocolError
from bonavox.policy.announcements import announce_attempt, announce_enrollment
from bonavox.policy.attempts import Attempts
from bonavox.policy.challenges import Challenger
from bonavox.policy.encrypted import REJECTED, account_threshold, judge_encrypted
from bonavox.policy.redaction import NOBODY
from bonavox.private.primitives import curve
from bonavox.private.vectors import SCALE
from bonavox.private.verification.proof import Context, open_answer
from bonavox.private.verification.template import Template, check_possession, prove_possession
from bonavox.private.wire import pack, to_text, unpack
from bonavox.results import Decision, Result
from bonavox.store import SpeakerRecord, Transaction
from bonavox.store.speakers import PRIVATE_VERSION_PREFIX

_MAX_SHARE_BYTES = 512


@dataclass(frozen=True)
class PrivateAccounts:
    """Enrolls and verifies devices in a store. Experimental: it has had no outside audit."""

    auth: Authenticator

    def begin_enrollment(self, name: str, message: bytes, consent: str | None = None) -> bytes:
        name, consent = canonical_name(name), consent and canonical_consent(consent)
        model, device_share, proof = unpack(message, "device share", 3, _MAX_SHARE_BYTES)
        if to_text(model) not in ENCODERS:
            raise ProtocolError("The device's encoder is not one that this server knows.")
        check_possession(device_share, proof, b"device", name.encode(), model)
        secret, now = curve.random_scalar(), self.auth.clock()
        with self.auth.transaction() as transaction:
            if (known := self.auth.registry.find_for_enrollment(transaction, name)) is not None:
                if not known.private or known.enrolled_at is not None:
                    raise ConflictError(f"{name!r} is taken. Delete that speaker to enroll anew.")
                transaction.speakers.erase(name)
            record = transaction.speakers.add(name, PRIVATE_VERSION_PREFIX + to_text(model), now)
            record.voiceprint = pack("account", curve.from_scalars([secret]), device_share)
            if consent:
                transaction.speakers.add_consent(record, consent, now)
            transaction.speakers.save(record)
        context = b"server", device_share, name.encode(), model
        return pack("server share", curve.times_base(secret), prove_possession(secret, *context))

    def finish_enrollment(self, name: str, message: bytes) -> bytes:
        content, proof = unpack(message, "enrollment", 2)
        template = Template.from_bytes(content)
        check_possession(template.device_share, proof, b"template", template.digest)
        with self.auth.transaction() as transaction:
            record = self._account(transaction, canonical_name(name))
            if record is None or record.enrolled_at is not None:
                raise ConflictError(f"No private enrollment of {name!r} is under way.")
            secret, device_share = unpack(record.voiceprint, "account", 2)
            agreed = device_share, curve.times_base(*curve.to_scalars(secret, 1))
            if (template.device_share, template.server_share) != agreed:
                raise ProtocolError("The template is not under the key that was agreed.")
            record.voiceprint, record.enrolled_at = (
                pack("account", secret, content),
                self.auth.clock(),
            )
            transaction.speakers.save(record)
            transaction.audit.add("private_enroll", record.id, record.enrolled_at)
            announce_enrollment(transaction, self.auth.settings, record.enrolled_at, record.name)
        return pack("pinned", template.digest)

    def nonce(self, name: str, action: str = "login") -> bytes:
        """Issue a nonce, which costs an attempt at once. Any name gets one, so none leaks."""
        name, action = canonical_name(name), canonical_name(action, "An action")
        settings, now, charge = self.auth.settings, self.auth.clock(), None
        with self.auth.transaction() as transaction:
            record, attempts = (
                self._account(transaction, name),
                Attempts(transaction, settings, now),
            )
            if record is not None:
                if (refusal := attempts.refusal(record)) is None:
                    charge = attempts.count(record, Decision.REJECT).rejection
                transaction.audit.add_request("private_nonce", record, now, refusal, action)
            issued = Challenger(transaction, settings, now).issue(
                name, "private", action, charge=charge
            )
        return pack("nonce", issued.id.encode())

    def verify(self, name: str, nonce: str, answer: bytes) -> Result:
        """An accept names the nonce's action. Every failure gives the same rejection."""
        result = self._decide(canonical_name(name), nonce, answer)
        self.auth.verifier.observer(result)
        return result or REJECTED

    def _decide(self, name: str, nonce: str, answer: bytes) -> Result:
        settings, clock = self.auth.settings, self.auth.clock
        with self.auth.transaction() as transaction:
            proved = self._account(transaction, name)
            spent = Challenger(transaction, settings, clock()).spend(nonce, name, "private")
            if proved is None:
                return NOBODY
            if isinstance(spent, Result):
                transaction.audit.add("private_verify", proved.id, clock(), spent)
                return spent
        model = proved.encoder_version.removeprefix(PRIVATE_VERSION_PREFIX)
        context = Context(nonce, name, model, spent.prompt)
        cosine = None if spent.charge is None else _open_cosine(proved, answer, context)
        threshold = account_threshold(model, settings)
        with self.auth.transaction() as transaction:
            record, now = self._account(transaction, name), clock()
            if record is None or record.id != proved.id:
                return NOBODY
            attempts = Attempts(transaction, settings, now)
            result = judge_encrypted(attempts, record, spent.charge, cosine, threshold)
            transaction.audit.add_request("private_verify", record, now, result, context.action)
            result = replace(result, action=context.action)
            announce_attempt(transaction, settings, now, "private_verify", record, result)
        return result

    def _account(self, transaction: Transaction, name: str) -> SpeakerRecord | None:
        record = self.auth.registry.find(transaction, name)
        return record if record and record.private else None


def _open_cosine(record: SpeakerRecord, answer: bytes, context: Context) -> float | None:
    """Decrypt the cosine in an answer, or return None unless its proof holds."""
    secret, content = unpack(record.voiceprint, "account", 2)
    try:
        template = Template.from_bytes(content, trusted=True)
        return open_answer(template, curve.to_scalars(secret, 1)[0], answer, context) / SCALE**2
    except ProtocolError:
        return None
