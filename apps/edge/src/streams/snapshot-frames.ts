import {
  jsonBytes,
  LIMITS,
  splitParts,
  State,
  withResumeMark,
  type Artifact,
  type Message,
  type ResumeMark,
  type StreamResponse,
  type Task,
} from '#protocol';
import { asJson, FrameBatch } from './frame-batch.js';

/** Leaves room for an envelope, and for the longer spelling of protocol 0.3. */
const WHOLE_BYTES = LIMITS.frameBytes / 2;
const PIECE_BYTES = 256 * 1024;

/**
 * A task as the start of a stream. One that is too large for a stock client goes out as a Task and then ordinary
 * chunks. `mark` is given with the resume extension; `last` says that the stream ends here.
 */
export function* snapshotFrames(
  task: Task,
  mark: ResumeMark | undefined,
  last: boolean,
): Generator<FrameBatch> {
  const batch = (response: StreamResponse, added: Partial<ResumeMark> = {}) => {
    if (!mark) return new FrameBatch([{ response }]);
    const { generation, gap } = mark;
    const marked = withResumeMark(response, {
      generation,
      ...('task' in response ? { gap } : { piece: true }),
      ...added,
    });
    return new FrameBatch([{ response: marked, id: added.more ? undefined : generation }]);
  };
  const whole = batch({ task });
  if (Buffer.byteLength(whole.encoded(asJson).join()) <= WHOLE_BYTES) {
    yield whole;
    return;
  }
  const responses = split(task, last);
  for (const [index, response] of responses.entries())
    yield batch(response, index < responses.length - 1 ? { more: true } : {});
}

function split(task: Task, last: boolean): StreamResponse[] {
  const { id: taskId, contextId, status, artifacts = [] } = task;
  const first = { ...task, history: task.history && latest(task.history), artifacts: [] as Artifact[] };
  const pieces: StreamResponse[] = [];
  let room = PIECE_BYTES * 2;
  for (const artifact of artifacts) {
    for (const [index, parts] of splitParts(artifact.parts, PIECE_BYTES).entries()) {
      const chunk = index === 0 ? { ...artifact, parts } : { artifactId: artifact.artifactId, parts };
      // Once one artifact starts outside the Task, all later ones must, or their order would change.
      if (index === 0 && room >= 0 && (room -= jsonBytes(chunk)) >= 0) first.artifacts.push(chunk);
      else
        pieces.push({
          artifactUpdate: { taskId, contextId, artifact: chunk, ...(index > 0 && { append: true }) },
        });
    }
  }
  if (!last || pieces.length === 0) return [{ task: first }, ...pieces];
  // No client may see a final state before it has all the artifacts.
  const working = { state: State.working, timestamp: status.timestamp };
  return [
    { task: { ...first, status: working } },
    ...pieces,
    { statusUpdate: { taskId, contextId, status } },
  ];
}

/** History cannot be sent in pieces. GetTask has all of it. */
function latest(history: Message[]): Message[] {
  let room = WHOLE_BYTES;
  return history.slice(history.findLastIndex((message) => (room -= jsonBytes(message)) < 0) + 1);
}
