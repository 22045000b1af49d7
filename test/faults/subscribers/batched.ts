import { HttpSubscriber, type Request } from './http.js';

const MAX_EVENTS = 20;

/** Takes lists of events, each list under one signature. */
export class BatchedSubscriber extends HttpSubscriber {
  override readonly output = 'batches';
  protected override readonly settings = { batch: { max_events: MAX_EVENTS, max_wait_seconds: 0.5 } };

  protected override take({ id, body }: Request): void {
    const items = JSON.parse(body.toString()) as { id: string; type: string; body: { type: string } }[];
    const add = (kind: string) => this.findings.add(kind, `${this.name}: ${id}`);
    if (items.length === 0 || items.length > MAX_EVENTS) add('a batch has too few or too many events');
    // The provider writes its bodies with JSON.stringify. If that gives back the whole batch, it gives each body's bytes.
    if (!body.equals(Buffer.from(JSON.stringify(items)))) add('a subscriber got other bytes');
    for (const item of items) {
      if (item.type !== item.body.type) add('an event in a batch has the wrong type');
      this.accept(item.id, Buffer.from(JSON.stringify(item.body)));
    }
  }
}
