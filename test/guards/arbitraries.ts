import fc from 'fast-check';

/** Fixed, so that a run can be repeated. `SEED` tries another, and a failure prints the one in use. */
export const seeded = (numRuns: number) => ({ seed: Number(process.env.SEED ?? 20_260_314), numRuns });

export const bytes = fc.uint8Array({ maxLength: 200 }).map((array) => Buffer.from(array));

const AWKWARD = [
  '',
  '\0',
  '\ud800',
  '\uffff0041',
  '__proto__',
  'constructor',
  '%',
  '..',
  "'--",
  '-1',
  '1e400',
];

/** Any UTF-16, well formed or not. */
export const text = fc.oneof(
  fc.string(),
  fc.string({ unit: 'binary' }),
  fc.array(fc.nat(0xffff), { maxLength: 8 }).map((units) => String.fromCharCode(...units)),
  fc.constantFrom(...AWKWARD),
);

export const json = fc.oneof(
  text,
  fc.jsonValue({ maxDepth: 3 }),
  fc.constantFrom(2 ** 53, -0, 1.5, 1e300, null),
);

/** Mostly what is expected, since input that is wrong everywhere never gets past the first check. */
export const usually = <T>(expected: fc.Arbitrary<T>) =>
  fc.oneof(
    { arbitrary: expected, weight: 9 },
    { arbitrary: json, weight: 1 },
    { arbitrary: fc.constant(undefined), weight: 1 },
  );

/** `original` with a few bytes replaced, put in or taken out, and perhaps cut short. */
export function damaged(original: Buffer): fc.Arbitrary<Buffer> {
  const edit = fc.tuple(fc.nat(original.length), fc.nat(3), fc.uint8Array({ maxLength: 8 }));
  const length = fc.oneof(fc.constant(Infinity), fc.constant(Infinity), fc.nat(original.length));
  return fc
    .tuple(fc.array(edit, { minLength: 1, maxLength: 3 }), length)
    .map(([edits, end]) =>
      edits
        .reduce<Buffer>(
          (now, [at, gone, added]) => Buffer.concat([now.subarray(0, at), added, now.subarray(at + gone)]),
          original,
        )
        .subarray(0, end),
    );
}

const time = fc.oneof(
  fc.date({ min: new Date(0), max: new Date(4e12), noInvalidDate: true }).map((date) => date.toISOString()),
  fc.constantFrom('0000-01-01T00:00+23:59', '9999-12-31T23:59:59.9999999-23:59', '2026-02-31T25:61:00Z'),
);
const id = usually(fc.oneof(fc.nat(20), fc.maxSafeInteger()));
const title = usually(
  fc.oneof(
    text,
    fc.tuple(text, fc.nat(5), fc.maxSafeNat()).map(([name, part, total]) => `${name} (${part}/${total})`),
  ),
);

const notesEnvelope = fc.record({
  type: usually(fc.constantFrom('note.created', 'note.ready', 'note.failed', 'note.deleted')),
  timestamp: usually(time),
  data: usually(
    fc.record({
      id,
      title,
      summary: json,
      content: json,
      created_at: usually(time),
      status: usually(fc.constantFrom('pending', 'ready', 'failed')),
      group_id: usually(fc.oneof(text, fc.constantFrom('a', 'b', null))),
      items: usually(fc.array(usually(fc.record({ id, title })), { maxLength: 3 })),
    }),
  ),
});

const anynoteEnvelope = fc.record({
  id: usually(fc.oneof(fc.uuid(), text)),
  event: usually(fc.constantFrom('page.created', 'page.deleted', 'page.undeleted', 'comment.created')),
  timestamp: usually(time),
  workspaceId: usually(text),
  actor: usually(fc.record({ id: json })),
  resource: usually(fc.record({ id: usually(text) })),
  hints: usually(fc.record({ commentId: json })),
});

const encoded = (value: fc.Arbitrary<unknown>) => value.map((each) => Buffer.from(JSON.stringify(each)));

/** Bodies from arbitrary bytes to nearly right events. */
export function bodies(kind: 'notes' | 'anynote'): fc.Arbitrary<Buffer> {
  const envelope = encoded(kind === 'notes' ? notesEnvelope : anynoteEnvelope);
  return fc.oneof(bytes, encoded(json), envelope.chain(damaged), { arbitrary: envelope, weight: 7 });
}
