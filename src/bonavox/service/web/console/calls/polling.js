// Ask the service again and again.

const PAUSE_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 5000;

// `work(signal)` asks and shows the answer. A failure or a long silence goes to `onFailure`,
// so that an old answer never passes for a live one.
export function polling(work, onFailure) {
  let timer, running;

  function stop() {
    clearTimeout(timer);
    running?.abort();
  }

  async function now() {
    stop();
    const { signal } = (running = new AbortController());
    let pause = PAUSE_MILLISECONDS;
    try {
      await work(AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MILLISECONDS)]));
    } catch (error) {
      if (signal.aborted) return;
      pause = Math.max(pause, 1000 * (error.retryAfter ?? 0));
      onFailure(error.name === "TimeoutError" ? new Error("The service does not answer.") : error);
    }
    if (!signal.aborted) timer = setTimeout(now, pause);
  }

  return { now, stop };
}
