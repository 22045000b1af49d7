import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { describeError, OperatorError } from '../../lib/errors.js';

/** The text of a file, or of standard input for `-`, with the name that messages call it by. */
export async function readInput(file: string): Promise<{ name: string; text: string }> {
  const name = file === '-' ? 'standard input' : file;
  try {
    const bytes = await buffer(file === '-' ? process.stdin : createReadStream(file));
    return { name, text: new TextDecoder('utf-8', { fatal: true }).decode(bytes) };
  } catch (error) {
    throw new OperatorError(`cannot read ${name}: ${describeError(error)}`);
  }
}
