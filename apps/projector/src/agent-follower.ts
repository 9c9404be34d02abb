import { DispatchWatch, FairShare, WorkQueue } from '#stores/dispatch';
import type { Dispatch } from '#stores/jetstream';
import { agentLog, type TaskLog } from '#stores/log';
import {
  BatchReader,
  OvertakenError,
  lossOf,
  onAwaited,
  tellTrouble,
  type Progress,
  type Projection,
  type Snapshots,
} from '#stores/snapshots';
import { keepRunning, metrics, pause } from '#support/platform';
import type { OpenProjections } from './open-projections.js';
import { Pace } from './pace.js';
import { COMMITS, type LogContext } from './projector.controller.js';
import type { Sharing } from './sharing.js';

/** Further behind than this many commits, what seems to be queued has most likely been run. */
const CURRENT_WITHIN = 5000;
const CHECK_MS = 1000;
const STANDBY_MS = 400;
const QUIET_MS = 5000;

/**
 * Keeps one partition's live projection up with its log. Projectors need no leader: each batch is conditional on the
 * progress that it was built on, and one that loses that race stands by for as long as another makes progress.
 */
export class AgentFollower {
  /** Whether this projector is the one at work, on a log that its snapshots are of. */
  following = false;
  /** What it writes to meanwhile. */
  projection?: Projection;
  private failure?: string;
  /** The furthest that the projection has been, which only a restore takes it back from. */
  private furthest = { epoch: '', seq: 0 };
  private knownSeq = 0;
  private readonly pace = new Pace();

  constructor(
    private readonly log: TaskLog,
    private readonly snapshots: Snapshots,
    private readonly projections: OpenProjections,
    private readonly sharing: Sharing,
    private readonly dispatch: Dispatch,
    private readonly stopping: AbortSignal,
  ) {}

  run(): Promise<void> {
    const { key: agent, broker } = this.log;
    const report = (err: unknown) => broker.logger.warn({ err, agent }, 'cannot project for now');
    const stopTelling = tellTrouble(this.log, () => this.trouble());
    const hurry = () => this.pace.hurry();
    const stopListening = onAwaited(this.log, hurry);
    this.stopping.addEventListener('abort', hurry);
    return keepRunning(this.stopping, report, () =>
      this.pass().catch((error: unknown) => {
        this.failure = error instanceof Error ? error.message : String(error);
        throw error;
      }),
    ).finally(() => {
      stopTelling();
      stopListening();
    });
  }

  private async pass(): Promise<void> {
    const progress = await this.validProgress();
    if (!progress) return;
    try {
      const projection = await this.projections.open(this.log, progress);
      [this.following, this.projection] = [true, projection];
      await this.follow(projection).finally(() => ([this.following, this.projection] = [false, undefined]));
    } catch (error) {
      if (!(error instanceof OvertakenError)) throw error;
      this.failure = undefined;
      if (!(await this.sharing.isMine(this.log))) await this.standBy(progress.id);
    }
  }

  private trouble(): string | undefined {
    if (this.failure) return `The projector says: ${this.failure}`;
    if (this.knownSeq >= this.furthest.seq) return undefined;
    return `Postgres had reached commit ${this.furthest.seq} before, so it was restored or emptied.`;
  }

  /** Gives the live projection, or starts an empty one. Snapshots of commits that the log lacks are never touched. */
  private async validProgress(): Promise<Progress | undefined> {
    const { live, epoch, valid } = await this.look();
    const loss = await lossOf(this.log, live);
    if (loss) throw loss;
    if (live && valid) return live;
    if (!live?.seq) await this.snapshots.projections.startOver(this.log.key, epoch, live);
    return undefined;
  }

  /** Returns when the stream or the database is no longer the one that the projection was opened on. */
  private async follow(projection: Projection): Promise<void> {
    const reader = new BatchReader(this.log, projection.progress.seq);
    const undispatched = new DispatchWatch(this.log, projection.progress.epoch, projection.progress.seq);
    const queue = new WorkQueue(this.log);
    const shares = new FairShare((taskId, need) => queue.putAhead(taskId, need));
    const linger = () => this.pace.linger();
    let partitions = 1;
    let reconnected = false;
    const stopListening = this.log.broker.onChange(() => (reconnected = true));
    try {
      for (let checkedAt = Date.now(); !this.stopping.aborted;) {
        const entries = await reader.next({ waitMs: CHECK_MS, linger, signal: this.stopping });
        if (reconnected) return;
        undispatched.note(entries);
        shares.note(entries, Date.now(), reader.pending < CURRENT_WITHIN);
        this.pace.note(entries.length, partitions);
        if (entries.length > 0)
          await this.dispatch(COMMITS, entries, { key: this.log.key } satisfies LogContext);
        else await projection.passArchived();
        this.failure = undefined;
        this.setLag(reader.pending);
        if (entries.length > 0 && Date.now() - checkedAt < CHECK_MS) continue;
        const { live, valid } = await this.look();
        if (!valid || live?.id !== projection.progress.id || live.seq < projection.progress.seq) return;
        partitions = (await agentLog(this.log).partitions()).length;
        checkedAt = Date.now();
      }
    } finally {
      stopListening();
      reader.close();
      this.projections.close(this.log.key);
    }
  }

  /**
   * Returns once commits have waited through a whole pause with nobody projecting them, or once the log has been
   * quiet for a while, since there is then no telling whether the other projector still runs.
   */
  private async standBy(projectionId: number): Promise<void> {
    let last = { seq: -1, behind: false, since: 0 };
    for (; !this.stopping.aborted; await pause(STANDBY_MS, this.stopping)) {
      const { live, lastSeq, valid } = await this.look();
      if (!valid || live?.id !== projectionId) return;
      const moved = live.seq !== last.seq;
      if (!moved && (last.behind || Date.now() - last.since > QUIET_MS)) return;
      last = { seq: live.seq, behind: live.seq < lastSeq, since: moved ? Date.now() : last.since };
    }
  }

  private async look() {
    // In this order, so that progress beyond the stream's end can only mean that the stream has lost commits.
    const live = await this.snapshots.projections.live(this.log.key).catch(async (error: unknown) => {
      await this.reportLag();
      throw error;
    });
    const { epoch, lastSeq } = await this.log.state();
    const valid = live?.epoch === epoch && live.seq <= lastSeq;
    this.knownSeq = valid ? live.seq : 0;
    const { furthest } = this;
    if (furthest.epoch !== epoch || furthest.seq > lastSeq || furthest.seq < this.knownSeq)
      this.furthest = { epoch, seq: this.knownSeq };
    this.setLag(lastSeq - this.knownSeq);
    return { live, epoch, lastSeq, valid };
  }

  /** The lag must keep growing while Postgres is away, since that is when someone looks at it. */
  private async reportLag(): Promise<void> {
    const { lastSeq } = await this.log.state();
    this.setLag(Math.max(0, lastSeq - this.knownSeq));
  }

  private setLag(commits: number): void {
    const { agent, partition } = this.log;
    metrics.projectorLag.set(partition > 0 ? { agent, partition } : { agent }, commits);
  }
}
