import type { ServerResponse } from 'node:http';
import { crc32 } from 'node:zlib';
import type { Arrival } from '../check/order.js';
import { HttpSubscriber, type Request } from './http.js';

/** Each request stays open for this long, so that a second one of its key would be seen beside it. */
const HANDLING_MS = 10;
const REFUSES_ONE_IN = 8;
/** This often it also refuses a request of any age, so that keys block in a backfill and in a recovery too. */
const REFUSES_ANY_EVERY_MS = 10_000;

/** Notes every request, for the check of order. It refuses some events for a while, so that their keys block. */
export class OrderedSubscriber extends HttpSubscriber {
  override readonly output = 'ordered deliveries';
  readonly arrivals: Arrival[] = [];
  protected override readonly settings = { ordered: true };
  private refusesAnyAt = 0;

  protected override answer(request: Request, response: ServerResponse): void {
    const arrival: Arrival = { id: request.id, at: Date.now(), endedAt: Infinity, outcome: 'refused' };
    this.arrivals.push(arrival);
    const { socket } = response;
    setTimeout(() => {
      arrival.endedAt = Date.now();
      if (this.failing) {
        response.statusCode = 503;
      } else if (!socket?.writable) {
        arrival.outcome = 'abandoned';
      } else if (this.refuses(request.id)) {
        this.countMishap('requests refused by an ordered subscriber');
        response.statusCode = 500;
      } else {
        arrival.outcome = 'accepted';
        this.take(request);
      }
      response.end();
    }, HANDLING_MS);
  }

  private refuses(id: string): boolean {
    if (this.reliable || Date.now() < this.refusesAnyAt)
      return crc32(id) % REFUSES_ONE_IN === 0 && this.mayFailOnPurpose(id);
    this.refusesAnyAt = Date.now() + REFUSES_ANY_EVERY_MS;
    return true;
  }
}
