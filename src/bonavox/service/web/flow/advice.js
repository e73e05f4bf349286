// What to tell the person about a recording that did not pass.

const ADVICE = {
  no_speech: ["We did not hear you", "Check that your microphone is on, and speak close to it."],
  too_little_speech: ["That was too short", "Read everything aloud before you press Stop."],
  clipped: ["That was too loud", "Move a little away from the microphone."],
  too_noisy: ["It is too noisy", "Find a quieter place, or move closer to the microphone."],
  several_speakers: ["We heard more than one voice", "Find a place where nobody else speaks."],
  wrong_words: ["Those were not the words", "Read each word once, in order, and say nothing else."],
  challenge_expired: ["Those words have expired", "Words last only a short time, to keep you safe."],
  inconclusive: ["We could not be sure", "A quieter place or another microphone may help. Turn off any voice filter."],
};

// A browser is not told why a voice was refused, so each page has its own `otherwise`.
export function adviceFor(reason, otherwise) {
  const [title, text] = ADVICE[reason] ?? otherwise;
  return { tone: reason === "challenge_expired" ? "time" : "again", title, text };
}

export const triesLeft = (count) => (count === 1 ? "One try left" : `${count} tries left`);
