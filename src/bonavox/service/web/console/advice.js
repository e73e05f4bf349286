// What each reason means, and what an operator can do about it on the screen at hand.

import { label } from "./format.js";

// A screen without advice of its own takes that of the next in its list.
const SCREENS = {
  challenge: ["challenge", "microphone", "any"],
  microphone: ["microphone", "any"],
  check: ["check", "file", "any"],
  file: ["file", "any"],
  call: ["call", "any"],
};
const UNLOCK = "Someone who manages speakers can unlock them on their page.";

const REASONS = {
  voice_matches: { finding: "The voice matches." },
  sounds_genuine: { finding: "No sign of synthetic speech was found." },
  speech_added: { finding: "The speech was added to the voiceprint." },
  words_match: { finding: "The words were said as asked." },
  liveness_not_verified: { finding: "The service heard no audio, so it could not check for liveness." },

  different_speaker: {
    finding: "The voice does not match.",
    challenge: "If it is the right person, try new words in a quiet place.",
    microphone: "If it is the right person, record a longer passage in a quiet place.",
    file: "Make sure that the file is of this person.",
    call: "Identify the caller in another way.",
  },
  no_match: { finding: "The voice matches nobody who is enrolled and unlocked." },
  not_enrolled: { finding: "Nobody is enrolled under the claimed name." },
  call_lost: { finding: "The call's audio broke off, so nothing vouches for the caller." },
  cancelled: { finding: "The person cancelled." },
  name_taken: { finding: "Another enrollment took this name first." },
  not_verified: {
    finding: "The speaker could not be verified.",
    challenge: "Check the name, and try new words in a quiet place.",
    call: "Identify the caller in another way.",
  },
  speaker_changed: { finding: "Another voice has taken over the call.", call: "Verify the caller again before you go on." },
  synthetic_speech: {
    finding: "The speech sounds synthetic.",
    microphone: "If a person spoke it, turn off voice filters and noise suppression, and try again.",
    check: "Noise suppression and heavy compression can cause that too.",
    file: "If a person spoke it, use a file without voice filters or noise suppression.",
    call: "Do not act on this call. Ring the customer back on a number that you hold.",
  },
  loudspeaker_replay: {
    finding: "The speech sounds as if a loudspeaker played it.",
    microphone: "If a person spoke it, try again closer to the microphone.",
  },
  reused_recording: {
    finding: "This speech was heard before, and each recording works only once.",
    file: "Choose another file.",
  },
  watched_voice: { finding: "This voice is on a watchlist." },
  wrong_words: {
    finding: "Those were not the words that were asked for.",
    challenge: "Get new words, read them in order, and say nothing else.",
  },
  challenge_invalid: { finding: "These words were answered before.", challenge: "Get new ones." },
  challenge_expired: { finding: "These words have expired.", challenge: "Get new ones." },
  enrollment_incomplete: { finding: "This speaker's enrollment is not finished.", any: "Enroll more of their speech first." },
  locked: { finding: "This speaker is locked after several rejections in a row.", any: UNLOCK },
  locked_until_unlock: { finding: "This speaker had too many rejections, and the lock does not end by itself.", any: UNLOCK },
  too_many_inconclusive: { finding: "This speaker is locked after too many inconclusive attempts.", any: UNLOCK },
  too_many_retries: { finding: "Too many recordings could not be judged.", any: "Wait a minute." },

  no_speech: {
    finding: "No speech was found.",
    microphone: "Check that the level moves when you speak.",
    file: "Make sure that it is the right file.",
  },
  too_little_speech: {
    finding: "There is too little speech to judge.",
    challenge: "Read all of the words before you press Stop.",
    microphone: "Read at least a whole sentence.",
    file: "Choose a file with more speech.",
    call: "Keep the caller talking.",
  },
  clipped: {
    finding: "The sound is distorted by clipping.",
    microphone: "Lower the input level, or move back from the microphone.",
    file: "Choose a copy that was not amplified, if there is one.",
  },
  too_noisy: {
    finding: "There is too much noise or echo to judge.",
    microphone: "Move closer to the microphone, or to a quieter place.",
    file: "Choose a clearer file.",
    call: "Ask the caller to move somewhere quieter.",
  },
  several_speakers: {
    finding: "More than one person speaks.",
    microphone: "Try again while nobody else is talking.",
    file: "Choose a file of one person, or the channel that holds them alone.",
  },
  inconclusive: {
    finding: "The speech shows neither that it is genuine nor that it is synthetic.",
    challenge: "Try new words, closer to the microphone and in a quiet place.",
    microphone: "Try again, closer to the microphone and in a quiet place.",
    file: "A longer or less compressed file may settle it.",
    call: "More speech may settle it.",
  },
};

export const KNOWN_REASONS = Object.keys(REASONS);

// The findings, then the advice that fits `screen`, which is a key of SCREENS.
export function explain(reasons, screen) {
  const findings = reasons.map((reason) => REASONS[reason]?.finding ?? `${label(reason)}.`);
  const advice = reasons.map((reason) => SCREENS[screen].map((name) => REASONS[reason]?.[name]).find(Boolean));
  return [...new Set([...findings, ...advice.filter(Boolean)])].join(" ");
}
