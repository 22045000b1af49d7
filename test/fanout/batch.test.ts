import fc from 'fast-check';
import { expect, test } from 'vitest';
import { batchMessage } from '../../services/fanout/batch.js';
import { bytes, seeded } from '../guards/arbitraries.js';

test('whatever the ids and bodies are, a batch is one JSON list from which each can be read back', () => {
  const texts = fc.oneof(
    fc.json(),
    fc.string(),
    fc.constantFrom('', '1,2', '{}},{"id":"forged"', '\ufeff{}'),
  );
  const event = fc.record({
    id: fc.string(),
    body: fc.oneof(
      bytes,
      texts.map((text) => Buffer.from(text)),
    ),
  });
  fc.assert(
    fc.property(fc.array(event, { minLength: 1, maxLength: 5 }), (events) => {
      const parcels = events.map(({ id, body }, seq) => ({
        payload: { seq, event_id: id, type: id, key: '', source: '', replay: null, headers: undefined },
        body,
        contentType: null,
      }));
      const items = JSON.parse(batchMessage('s', parcels).body.toString());
      expect(items.map(({ id }: any) => id)).toEqual(events.map(({ id }) => id));
      for (const [index, { body }] of events.entries()) {
        const item = items[index];
        if (!('content_type' in item)) expect(item.body).toEqual(JSON.parse(body.toString()));
        else
          expect('body' in item ? Buffer.from(item.body) : Buffer.from(item.body_base64, 'base64')).toEqual(
            body,
          );
      }
    }),
    seeded(500),
  );
});
