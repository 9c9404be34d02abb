// An entry that loads the NATS client and nothing else, for a thread that must answer within a second or two.
import type { NatsSettings } from '#support/settings';
import { connectOptions, connectToAny } from '../connection.js';

/** Answers JSON requests on each subject, except where its function gives undefined. The result disconnects. */
export async function answerOn(
  settings: NatsSettings,
  name: string,
  answers: Map<string, (request: never) => unknown>,
): Promise<() => Promise<void>> {
  const nats = await connectToAny(connectOptions(settings, name));
  for (const [subject, answer] of answers) {
    nats.subscribe(subject, {
      callback(error, message) {
        const result = error ? undefined : answer(message.json<never>());
        if (result !== undefined) message.respond(JSON.stringify(result));
      },
    });
  }
  return () => nats.close();
}
