import type { FileHandle } from 'node:fs/promises';
import type { Config } from '../../lib/config/config.js';
import { describeError, OperatorError } from '../../lib/errors.js';
import { READ_BYTES, RECORD_OVERHEAD_BYTES } from '../../lib/log/event-log.js';
import type { Event } from '../../lib/log/event.js';
import { parseLine, type Entry, type Line } from './format.js';

const NEWLINE = 10;
/** JSON takes six bytes to spell a control character. */
const MOST_BYTES_A_BYTE = 6;

/** An export on disk, which can be read any number of times. Each reading checks all of it. */
export class ExportFile {
  constructor(
    private readonly name: string,
    private readonly file: FileHandle,
    private readonly config: Pick<Config, 'sources' | 'maxBodyBytes'>,
  ) {}

  /** The records in batches, with the bytes read so far. Throws, naming the line, at the first fault. */
  async *read(): AsyncGenerator<{ entries: Entry[]; position: number }> {
    const longest = MOST_BYTES_A_BYTE * (this.config.maxBodyBytes + RECORD_OVERHEAD_BYTES);
    let [number, records, position] = [0, 0, 0];
    let expected: 'header' | 'records' | 'nothing' = 'header';
    let unended: Buffer[] = [];
    let unendedBytes = 0;

    const take = (bytes: Buffer, entries: Entry[]): void => {
      number++;
      const line = this.#parse(bytes, number, expected === 'header');
      if (!line) return;
      if (expected === 'nothing') throw this.#fault(number, 'the file goes on after its end marker');
      if ((line.is === 'header') !== (expected === 'header')) {
        throw this.#fault(number, expected === 'header' ? 'the header is missing' : 'a second header');
      }
      if (line.is === 'end' && line.records !== records) {
        throw this.#fault(
          number,
          `the end marker counts ${line.records} records, and the file has ${records}`,
        );
      }
      expected = line.is === 'end' ? 'nothing' : 'records';
      if (line.is !== 'record') return;
      entries.push(line);
      records++;
    };

    for (let more = true; more;) {
      const { buffer, bytesRead } = await this.file.read(
        Buffer.allocUnsafe(READ_BYTES),
        0,
        READ_BYTES,
        position,
      );
      const chunk = buffer.subarray(0, bytesRead);
      const entries: Entry[] = [];
      let start = 0;
      for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
        const piece = chunk.subarray(start, end);
        take(start === 0 ? Buffer.concat([...unended, piece]) : piece, entries);
      }
      if (start > 0) [unended, unendedBytes] = [[], 0];
      unended.push(chunk.subarray(start));
      if ((unendedBytes += bytesRead - start) > longest) {
        throw this.#fault(number + 1, 'the line is longer than any record within HOOKLOG_MAX_BODY_BYTES');
      }
      more = bytesRead > 0;
      if (!more && unendedBytes > 0) take(Buffer.concat(unended), entries);
      yield { entries, position: (position += bytesRead) };
    }
    if (expected === 'header') throw new OperatorError(`${this.name} is empty`);
    if (expected === 'records')
      throw this.#fault(number, 'the file is cut after this line: it has no end marker');
  }

  #parse(bytes: Buffer, number: number, isFirst: boolean): Line | undefined {
    try {
      return parseLine(bytes, this.#check);
    } catch (error) {
      const hint = isFirst ? '. `import` reads what `export` wrote; for plain events, use `send`' : '';
      throw this.#fault(number, describeError(error) + hint);
    }
  }

  readonly #check = ({ source, kind, body }: Event): void => {
    const { sources, maxBodyBytes } = this.config;
    const declared = sources.find(({ name }) => name === source);
    if (!declared) {
      const setting = `HOOKLOG_SOURCE_${source.slice(0, 64).toUpperCase()}_SECRET`;
      throw new Error(`source ${JSON.stringify(source.slice(0, 64))} is not declared here: set ${setting}`);
    }
    if (declared.kind !== kind)
      throw new Error(`source ${source} is of kind ${kind} there, and ${declared.kind} here`);
    if (body.length > maxBodyBytes) {
      throw new Error(`the body has ${body.length} bytes, and HOOKLOG_MAX_BODY_BYTES is ${maxBodyBytes}`);
    }
  };

  #fault(number: number, reason: string): OperatorError {
    return new OperatorError(`${this.name}, line ${number}: ${reason}`);
  }
}
