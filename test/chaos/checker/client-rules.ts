import { isDeepStrictEqual as same } from 'node:util';
import type { JobRecord, Sighting } from '../record.js';
import { apply, gistOf, NOTHING, viewOf, type Replay } from './replay.js';

/** Whether the sighting's first frame is that of generation `first`, and the rest follow with no hole and no repeat. */
function fits({ frames, views }: Replay, sighting: Sighting, first: number): boolean {
  return sighting.frames.every(({ id, response }, index) => {
    const generation = first + index;
    const snapshot = index === 0 && sighting.cursor === undefined;
    const logged = snapshot ? views[generation] : frames[generation] && gistOf(frames[generation]);
    return (id ?? generation) === generation && same(gistOf(response), logged);
  });
}

export function* sawOnlyTheLog(replay: Replay, { witnesses }: JobRecord): Generator<string> {
  for (const { name, sightings } of witnesses) {
    let reached = 0;
    for (const [index, sighting] of sightings.entries()) {
      const starts = sighting.cursor === undefined ? [...replay.views.keys()] : [sighting.cursor + 1];
      const fitting = starts.filter((start) => fits(replay, sighting, start));
      const first = fitting.find((start) => start >= reached);
      if (first === undefined) {
        const fault = fitting.length > 0 ? 'is older than what it had seen' : 'is no run of the log';
        yield `connection ${index + 1} of the ${name} ${fault}`;
        break;
      }
      reached = first + sighting.frames.length - 1;
    }
  }
}

export function* allRebuildTheSame({ last }: Replay, { witnesses, fetched }: JobRecord): Generator<string> {
  if (fetched.length === 0 || fetched.some((task) => !same(viewOf(task), last)))
    yield 'GetTask differs from the log';
  for (const { name, sightings } of witnesses.filter(({ follows }) => follows)) {
    const responses = sightings.flatMap(({ frames }) => frames.map(({ response }) => response));
    if (!same(responses.reduce(apply, NOTHING), last))
      yield `the ${name} rebuilt another task than the log's`;
  }
}

/** Delivery is at least once: a webhook may be taken back to a frame that it has had, but never past one. */
export function* webhookMissesNothing(
  { frames }: Replay,
  { job, notifications }: JobRecord,
): Generator<string> {
  if (!job.webhook) return;
  const logged = frames.slice(1).map(gistOf);
  let had = 0;
  for (const gist of notifications.map(gistOf)) {
    if (same(gist, logged[had])) had += 1;
    else if (!logged.slice(0, had).some((earlier) => same(gist, earlier)))
      return yield `after generation ${had} its webhook got ${JSON.stringify(gist)}`;
  }
  if (had < logged.length) yield `its webhook got ${had} of ${logged.length} events`;
}

export function* listedAsLogged({ last }: Replay, { listed }: JobRecord): Generator<string> {
  if (!listed || !same(viewOf(listed), last)) yield 'ListTasks differs from the log';
}
