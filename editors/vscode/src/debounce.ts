const PAUSE_MS = 150;

/** A function that calls `work` once the calls to it have paused. */
export function debounce(work: () => Promise<void>): () => void {
  let timer: NodeJS.Timeout | undefined;
  return () => {
    clearTimeout(timer);
    // A request fails when an edit overtakes it or the server restarts, and both bring another call.
    timer = setTimeout(() => work().catch(() => undefined), PAUSE_MS);
  };
}
