import type { OwnCard } from '#log';
import type { Logger } from '#platform';
import type { Runner } from '#run';
import { UsageError } from '#settings';

export function connectUpstream(
  upstream: { url: string; headers: Record<string, string> },
  _logger: Logger,
): Promise<{ card: OwnCard; runner: Runner }> {
  return Promise.reject(new UsageError(`This version cannot host the upstream agent ${upstream.url}.`));
}
