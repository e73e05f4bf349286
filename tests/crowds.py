"""Fill a store with speakers, without running a model."""


def copy_owner(auth, *names, **fields):
    """Add speakers who have the voiceprint of "owner", and these fields in their record."""
    with auth.transaction() as transaction:
        owner = transaction.speakers.get("owner")
        for name in names:
            record = transaction.speakers.add(name, owner.encoder_version, auth.clock())
            vars(record).update({"voiceprint": owner.voiceprint, "enrolled_at": 1.0} | fields)
            transaction.speakers.save(record)
