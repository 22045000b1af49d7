import type { BaseType } from './table.js';
import { toStored } from './text.js';

const ELEMENT_OIDS: Record<BaseType, number> = { text: 25, int: 20, real: 701, bytes: 17 };
const HEADER_BYTES = 20;
const WORD = 2 ** 32;

function mostBytes(value: unknown): number {
  if (typeof value === 'string') return 3 * value.length;
  return value instanceof Uint8Array ? value.length : 8;
}

/** Returns where the value ends. A value that does not fit its column's type is a RangeError or a TypeError. */
function writeElement(buffer: Buffer, type: BaseType, value: unknown, at: number): number {
  if (type === 'text') return at + buffer.write(value as string, at);
  if (type === 'bytes') return at + (value as Buffer).copy(buffer, at);
  if (type === 'real') return buffer.writeDoubleBE(value as number, at);
  if (!Number.isSafeInteger(value)) throw new RangeError(`${String(value)} is not an integer`);
  const high = Math.floor((value as number) / WORD);
  return buffer.writeUInt32BE((value as number) - high * WORD, buffer.writeInt32BE(high, at));
}

/** One column as a PostgreSQL array in binary form, which neither side has to escape or parse. */
export function binaryArray(type: BaseType, column: readonly unknown[]): Buffer {
  const values = type === 'text' ? column.map(toStored) : column;
  let room = HEADER_BYTES;
  for (const value of values) room += 4 + mostBytes(value);

  const buffer = Buffer.allocUnsafe(room);
  // One dimension that may hold nulls, the elements' type, their number, and the first index.
  let at = 0;
  for (const field of [1, 1, ELEMENT_OIDS[type], values.length, 1]) at = buffer.writeInt32BE(field, at);
  for (const value of values) {
    const isNull = value === null || value === undefined;
    const end = isNull ? at + 4 : writeElement(buffer, type, value, at + 4);
    buffer.writeInt32BE(isNull ? -1 : end - at - 4, at);
    at = end;
  }
  return buffer.subarray(0, at);
}
