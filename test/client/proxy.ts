import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/** A TCP proxy in front of a loopback server, which breaks connections as networks do. */
export class BreakingProxy {
  /** How many bytes of the server's a new connection passes on before it is cut. */
  allowance: () => number = () => Infinity;
  /** While set, new connections are dropped at once. */
  down = false;
  /** Connections that ran out of their allowance. */
  cuts = 0;
  /** All that clients have sent. */
  sent = '';
  private readonly pairs = new Set<[client: Socket, upstream: Socket]>();
  private readonly server = createServer((client) => this.join(client));

  private constructor(private readonly target: URL) {}

  static async start(targetUrl: string): Promise<BreakingProxy> {
    const proxy = new BreakingProxy(new URL(targetUrl));
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    return proxy;
  }

  /** The target's URL, through the proxy. */
  get url(): string {
    const { port } = this.server.address() as AddressInfo;
    return `http://127.0.0.1:${port}${this.target.pathname.replace(/\/$/, '')}`;
  }

  cut(): void {
    for (const pair of this.pairs) for (const socket of pair) socket.destroy();
  }

  /** Cuts every connection, and takes none until `down` is cleared. */
  fail(): void {
    this.down = true;
    this.cut();
  }

  /** The open connections stay open and carry nothing more, as when a NAT forgets them. */
  silence(): void {
    for (const [, upstream] of this.pairs) upstream.removeAllListeners('data').removeAllListeners('close');
  }

  stop(): void {
    this.server.close();
    this.cut();
  }

  private join(client: Socket): void {
    if (this.down) return void client.destroy();
    const upstream = connect(Number(this.target.port), this.target.hostname);
    const pair: [Socket, Socket] = [client, upstream];
    this.pairs.add(pair);
    let left = this.allowance();
    client.on('data', (bytes) => (this.sent += bytes.toString('latin1'))).pipe(upstream);
    upstream.on('data', (bytes) => {
      client.write(bytes.subarray(0, left));
      if ((left -= bytes.length) > 0) return;
      this.cuts++;
      upstream.destroy();
    });
    upstream.on('close', () => client.end());
    client.on('close', () => {
      upstream.destroy();
      this.pairs.delete(pair);
    });
    for (const socket of pair) socket.setNoDelay().on('error', () => undefined);
  }
}
