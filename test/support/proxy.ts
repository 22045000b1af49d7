import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { freePort } from '../infra/child.js';

/** A TCP proxy to a port on loopback, for taking a server away without stopping it. */
export class TcpProxy {
  private mode: 'pass' | 'cut' | 'stall' = 'pass';
  private readonly sockets = new Set<Socket>();
  private readonly server: Server = createServer({ noDelay: true }, (client) => this.accept(client));

  private constructor(
    readonly port: number,
    private readonly targetPort: number,
  ) {}

  static async start(targetPort: number): Promise<TcpProxy> {
    const proxy = new TcpProxy(await freePort(), targetPort);
    await once(proxy.server.listen(proxy.port, '127.0.0.1'), 'listening');
    return proxy;
  }

  /** A proxy to the port of a loopback URL, and the same URL through it. */
  static async before(target: string): Promise<{ proxy: TcpProxy; url: string }> {
    const url = new URL(target);
    const proxy = await TcpProxy.start(Number(url.port));
    url.host = `127.0.0.1:${proxy.port}`;
    return { proxy, url: url.href };
  }

  /** Drops every connection, and each new one until `restore`. */
  cut(): void {
    this.mode = 'cut';
    for (const socket of this.sockets) socket.destroy();
  }

  /** Keeps connections open and accepts new ones, but holds all bytes back until `restore`. */
  stall(): void {
    this.mode = 'stall';
    for (const socket of this.sockets) socket.pause();
  }

  restore(): void {
    this.mode = 'pass';
    for (const socket of this.sockets) socket.resume();
  }

  async close(): Promise<void> {
    this.cut();
    await once(this.server.close(), 'close');
  }

  private accept(client: Socket): void {
    if (this.mode === 'cut') {
      client.destroy();
      return;
    }
    const upstream = connect({ port: this.targetPort, host: '127.0.0.1', noDelay: true });
    this.forward(client, upstream);
    this.forward(upstream, client);
  }

  // Not `pipe`, which would resume a stalled socket whenever its destination drains.
  private forward(from: Socket, to: Socket): void {
    this.sockets.add(from);
    from.on('data', (chunk) => to.write(chunk) || from.pause());
    to.on('drain', () => this.mode === 'pass' && from.resume());
    from.on('error', () => to.destroy());
    from.on('close', () => {
      this.sockets.delete(from);
      to.end();
    });
    if (this.mode === 'stall') from.pause();
  }
}
