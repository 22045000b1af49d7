import type { IncomingMessage } from 'node:http';

export type BodyFault = 'too_large' | 'overloaded' | 'aborted';

/** The bytes of all the requests in hand, from their first chunk to their answer. */
export class Budget {
  used = 0;

  constructor(readonly bytes: number) {}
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
    let size = 0;
    const fail = (fault: BodyFault): void => {
      if (!chunks) return;
      chunks = undefined;
      budget.used -= size;
      resolve(fault);
    };
    request.on('data', (chunk: Buffer) => {
      if (!chunks) return;
      chunks.push(chunk);
      size += chunk.length;
      budget.used += chunk.length;
      if (size > limit) fail('too_large');
      else if (budget.used > budget.bytes) fail('overloaded');
    });
    request.on('end', () => {
      if (chunks) resolve(chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks, size));
      chunks = undefined;
    });
    request.on('close', () => fail('aborted'));
  });
}
