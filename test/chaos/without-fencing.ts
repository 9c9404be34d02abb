// Loaded into workers with --import. Their appends to a task's log lose their condition, beneath the product.
import type { PublishOptions } from 'nats';
import { NatsConnectionImpl } from 'nats/lib/nats-base-client/nats.js';

// oxlint-disable-next-line typescript/unbound-method -- it is called on the connection below
const { publish } = NatsConnectionImpl.prototype;

NatsConnectionImpl.prototype.publish = function (subject, data, options?: PublishOptions) {
  if (/^tm\.[^.]+\.log\./.test(subject)) options?.headers?.delete('Nats-Expected-Last-Subject-Sequence');
  publish.call(this, subject, data, options);
};
