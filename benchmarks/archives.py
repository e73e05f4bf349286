"""Diarization, customers taken from mono calls, linking and known prompts, on simulated calls."""

import tempfile
from collections import Counter
from functools import cache
from itertools import combinations, cycle
from pathlib import Path

import numpy as np
from common import arguments, load, manifest, share
from scipy.optimize import linear_sum_assignment

from bonavox import Authenticator, Settings, check, diarize
from bonavox.archives import KnownPrompts, enroll_list, link
from bonavox.audio import SAMPLE_RATE, find_speech
from bonavox.authenticator.demo import throwaway_settings
from bonavox.lab.data.codecs import WAV
from bonavox.lab.data.conversations import conversation, talkers, through
from bonavox.lab.data.manifests import read_manifest
from bonavox.lab.data.speech import read_clip

TELEPHONES = ("landline", "mobile")
FRAME_SECONDS, COLLAR_SECONDS = 0.01, 0.25


@cache
def people(shared, root, corpus, seconds):
    """By speaker, their sessions that have that much speech."""
    clips = read_manifest(shared / "corpora" / f"{corpus}.tsv")
    clips = [clip for clip in clips if clip.corpus not in ("fsdd", "an4")]
    listed = Counter()
    for clip in clips:
        listed[clip.speaker, clip.session] += clip.seconds
    clips = [clip for clip in clips if listed[clip.speaker, clip.session] >= seconds]
    found = {}
    for one in talkers(clips, lambda clip: find_speech(read_clip(clip, root)).samples, seconds):
        if len(one.speech) >= seconds * SAMPLE_RATE:
            found.setdefault(one.speaker, []).append(one)
    return found


def call(first, second, line, rng, *, pause=0.0):
    """Turns of 1 to 2.5 s, or of 2.4 to 5.6 s. Gives the samples, and who speaks in each, or -1."""
    said, speaking = conversation(first.speech, second.speech, rng.choice([1.75, 4]), rng)
    changes = np.repeat(np.flatnonzero(np.diff(speaking)) + 1, int(pause * SAMPLE_RATE))
    return through(line, np.insert(said, changes, 0), rng), np.insert(speaking, changes, -1)


def activity(turns, count):
    """[speakers, frames] from each turn's speaker, start and end."""
    names = sorted({name for name, _, _ in turns})
    active = np.zeros((len(names), count), bool)
    for name, start, end in turns:
        active[names.index(name), round(start / FRAME_SECONDS) : round(end / FRAME_SECONDS)] = True
    return active


def errors(truth, found):
    """In frames: speech that is missed, invented and given to the wrong person, and all speech."""
    together = truth.astype(int) @ found.T
    right = together[linear_sum_assignment(together, maximize=True)].sum()
    spoken, heard = truth.sum(axis=0), found.sum(axis=0)
    both = np.minimum(spoken, heard).sum()
    return np.array([spoken.sum() - both, heard.sum() - both, both - right, spoken.sum()])


def diarized(audio, count):
    return activity([(turn.speaker, turn.start, turn.end) for turn in diarize(audio)], count)


def telephone_calls(given):
    """The number of speakers is not given, and there is no collar."""
    rng = np.random.default_rng(0)
    for corpus, seconds in (("speakers-test", 14), ("voices-test", 10)):
        speakers = [own[0] for own in people(given.shared, given.root, corpus, seconds).values()]
        speakers = [one for one in speakers if sum(p.group == one.group for p in speakers) > 1]
        totals, counts = Counter(), []
        for number, index in enumerate(rng.permutation(len(speakers))[: given.calls]):
            one = speakers[index]
            others = [p for p in speakers if p.group == one.group and p is not one]
            line, pause = TELEPHONES[number % 2], 0.3 * (number // 2 % 2)
            samples, speaking = call(one, others[rng.integers(len(others))], line, rng, pause=pause)
            truth = speaking[:: int(FRAME_SECONDS * SAMPLE_RATE)] == np.arange(2)[:, None]
            found = diarized((samples, SAMPLE_RATE), truth.shape[1])
            counts.append(len(found))
            for kind in ("all", line, f"pauses of {pause} s"):
                totals[kind] += errors(truth, found)
        for kind, (missed, _, wrong, spoken) in totals.items():
            print(f"{corpus}, {kind}: {wrong / spoken:.1%} wrong, {missed / spoken:.1%} missed")
        share(f"{corpus}, found to have two speakers", np.array(counts) == 2)


def meetings(given):
    """Overlapping speech is scored."""
    lines = (given.shared / "corpora/meetings.rttm").read_text("utf-8").splitlines()
    fields, totals = [line.split() for line in lines], Counter()
    for row in manifest(given, "meetings"):
        own = [
            (f[7], float(f[3]), float(f[3]) + float(f[4])) for f in fields if f[1] == row["session"]
        ]
        count = round(float(row["seconds"]) / FRAME_SECONDS)
        truth, found = activity(own, count), diarized(row["file"], count)
        edges = np.array([time for _, *times in own for time in times])
        away = np.abs(np.arange(count)[:, None] * FRAME_SECONDS - edges).min(axis=1, initial=np.inf)
        for collar in (0, COLLAR_SECONDS):
            totals[collar] += errors(truth[:, away >= collar], found[:, away >= collar])
    for collar, (*parts, spoken) in totals.items():
        missed, invented, wrong = np.array(parts) / spoken
        print(
            f"Collar {collar} s: DER {missed + invented + wrong:.1%}, with {missed:.1%} missed, "
            f"{invented:.1%} false alarm, {wrong:.1%} confusion"
        )


def contact_centre(given, folder, rng, agent_count=8):
    """Readers, as agents with two sessions or more, and as customers. Agents are known by one."""
    readers = list(people(given.shared, given.root, "speakers-test", 14).values())
    agents = [own for own in readers if len(own) > 1][:agent_count]
    files = [folder / f"agent-{number}.wav" for number in range(agent_count)]
    for file, own in zip(files, agents, strict=True):
        file.write_bytes(WAV.encode(through("landline", own[0].speech, rng)))
    return agents, files, [own for own in readers if all(own is not agent for agent in agents)]


def customers(given):
    rng = np.random.default_rng(0)
    with (
        tempfile.TemporaryDirectory() as name,
        Authenticator(throwaway_settings(Path(name))) as auth,
    ):
        folder, rows = Path(name), ["speaker,path"]
        agents, files, callers = contact_centre(given, folder, rng)
        served = list(zip(callers[: given.calls], cycle(agents), strict=False))
        for number, (caller, agent) in enumerate(served):
            line = TELEPHONES[number // len(agents) % 2]
            samples, _ = call(agent[1], caller[0], line, rng, pause=0.3 * (number % 2))
            (folder / f"{number}.wav").write_bytes(WAV.encode(samples))
            rows.append(f"{number},{number}.wav")
        (folder / "list.csv").write_text("\n".join(rows))
        outcomes = enroll_list(auth, folder / "list.csv", agents=files)
        share("Customers enrolled", [one.state == "enrolled" for one in outcomes])
        print("Refused as", dict(Counter(f.reason for one in outcomes for f in one.failures)))
        share("Flagged as another's voice", [bool(one.same_voice_as) for one in outcomes])

        @cache
        def voice_of(agent, line):
            probe = through(line, agents[agent][1].speech, rng), SAMPLE_RATE
            return auth.examiner.examine(probe, genuineness=False).voice

        # By the voice alone, on the very speech of the call, which is the agent's best chance.
        passes = []
        with auth.claims() as claims:
            for number in range(len(outcomes)):
                if record := claims.transaction.speakers.get(str(number)):
                    voice = voice_of(number % len(agents), TELEPHONES[number // len(agents) % 2])
                    margin = claims.match(record, voice).margin(auth.settings.false_accept_rate)
                    passes.append(margin >= 0)
        share("The call's agent passes as the customer", passes)


def linking(given):
    """Each session of a customer is one mono call. A pair of calls is linked or not."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        agents, files, callers = contact_centre(given, Path(name), rng)
        sessions = [session for own in callers for session in own[:3]][: 2 * given.calls]
        caller_of = {}
        for number, (session, agent) in enumerate(zip(sessions, cycle(agents), strict=False)):
            samples, _ = call(agent[1], session, TELEPHONES[rng.integers(2)], rng, pause=0.3)
            (file := Path(name, f"{number}.wav")).write_bytes(WAV.encode(samples))
            caller_of[file] = session.speaker
        groups = link(list(caller_of), agents=files).groups
    linked = {frozenset((a.path, b.path)) for group in groups for a, b in combinations(group, 2)}
    same = {frozenset(pair) for pair in combinations(caller_of, 2)}
    same = {pair for pair in same if len({caller_of[file] for file in pair}) == 1}
    print(f"{len(caller_of)} calls of {len(set(caller_of.values()))} customers")
    share("Pairwise precision", [pair in same for pair in linked])
    share("Pairwise recall", [pair in linked for pair in same])


def prompts(given):
    """A reader on a telephone line, alone and after a synthetic greeting."""
    rng, settings = np.random.default_rng(0), Settings()
    fakes = [row for row in manifest(given, "fakes-test") if row["label"] == "spoof"]
    greetings = [load(row)[: 6 * SAMPLE_RATE] for row in fakes[:: len(fakes) // 10][:10]]
    known = KnownPrompts([(greeting, SAMPLE_RATE) for greeting in greetings])
    readers, flagged = people(given.shared, given.root, "speakers-test", 14).values(), {}
    for greeting, own, line in zip(greetings, readers, cycle(TELEPHONES), strict=False):
        caller = own[0].speech[: 8 * SAMPLE_RATE]
        both = np.concatenate([greeting * caller.std() / greeting.std(), caller])
        audio = through(line, both, rng), SAMPLE_RATE
        ways = {"with the greeting": {}, "with it skipped": {"skip": known}}
        ways["from after it"] = {"start": len(greeting) / SAMPLE_RATE}
        for way, options in ways.items():
            result = check(audio, settings=settings, **options)
            flagged.setdefault(way, []).append(result.decision == "reject")
    for way, flags in flagged.items():
        share(f"Genuine calls flagged, {way}", flags)


if __name__ == "__main__":
    arguments(
        __doc__,
        *(telephone_calls, meetings, customers, linking, prompts),
        calls={"type": int, "default": 32},
    )
