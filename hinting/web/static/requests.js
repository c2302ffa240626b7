// The client of the server's /ui routes.

/** An error whose message is written for the user. */
export class UserError extends Error {}

const STATUS_MESSAGES = {
  413: "The story is too long.",
  503: "The server is busy. Try again in a moment.",
};

/** POST `body` to `path`, and yield the response's events. An `error` event is thrown. */
export async function* streamEvents(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body), signal });
  if (!response.ok) {
    throw new UserError(STATUS_MESSAGES[response.status] ?? `The server responded with status ${response.status}.`);
  }
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (buffer + chunk.value).split("\n");
    buffer = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      signal.throwIfAborted();
      if (event.error) throw new UserError(event.error);
      yield event;
    }
  }
}

export function describeError(error) {
  if (error instanceof UserError) return error.message;
  console.error(error);
  return "The server did not answer. Check that “hinting serve” is still running.";
}
