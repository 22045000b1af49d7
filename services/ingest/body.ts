import type { IncomingMessage } from 'node:http';

export type BodyFault = 'too_large' | 'overloaded' | 'aborted';

/** A provider's body arrives in well under this. One that has not is the first to go when room runs out. */
const SLOW_MS = 2000;
/** A chunk costs far more than its bytes, so this many are joined into one. */
const LOOSE_CHUNKS = 128;

interface Upload {
  startedAt: number;
  shed(): void;
}

/** The bytes of all the requests in hand, from their first chunk to their answer. */
export class Budget {
  used = 0;
  /** The bodies that are still arriving, oldest first. */
  readonly uploads = new Set<Upload>();

  constructor(private readonly bytes: number) {}

  /** Sheds slow uploads first, since anyone can begin one and never finish it. */
  isSpent(): boolean {
    if (this.used <= this.bytes) return false;
    for (const upload of this.uploads) {
      if (this.used <= this.bytes || Date.now() < upload.startedAt + SLOW_MS) break;
      upload.shed();
    }
    return this.used > this.bytes;
  }
}

/**
 * Reads a body exactly as it came, whatever its content type. Its bytes are charged to `budget` as they
 * arrive, and the caller gives them back. After a fault nothing stays charged, and the rest is discarded.
 */
export function readBody(
  request: IncomingMessage,
  limit: number,
  budget: Budget,
): Promise<Buffer | BodyFault> {
  if (Number(request.headers['content-length']) > limit) return Promise.resolve('too_large');
  return new Promise((resolve) => {
    let chunks: Buffer[] | undefined = [];
    let joined = 0;
    let size = 0;
    const finish = (result: Buffer | BodyFault): void => {
      chunks = undefined;
      budget.uploads.delete(upload);
      resolve(result);
    };
    const fail = (fault: BodyFault): void => {
      if (!chunks) return;
      budget.used -= size;
      finish(fault);
    };
    const upload: Upload = { startedAt: Date.now(), shed: () => fail('overloaded') };
    budget.uploads.add(upload);

    request.on('data', (chunk: Buffer) => {
      if (!chunks) return;
      if (chunks.push(chunk) === joined + LOOSE_CHUNKS)
        joined = chunks.push(Buffer.concat(chunks.splice(joined)));
      size += chunk.length;
      budget.used += chunk.length;
      if (size > limit) fail('too_large');
      else if (budget.isSpent()) fail('overloaded');
    });
    request.on('end', () => {
      if (chunks) finish(chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks, size));
    });
    request.on('close', () => fail('aborted'));
  });
}
