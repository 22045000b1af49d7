import stringWidth from 'string-width';
import { printable } from './printable.js';

export type Cell = string | number | null;

/** The options of every command that prints data. */
export interface Printing {
  json?: boolean;
}

/** Everything that commands print goes through here, so no webhook's text can carry a terminal escape. */
export function print(line = ''): void {
  process.stdout.write(`${printable(line)}\n`);
}

/** For remarks that must not mix with the data on standard output. */
export function warn(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

/** Resolves once all that was printed has been written: with false if the reader has gone. */
export function flushed(): Promise<boolean> {
  return new Promise((resolve) => process.stdout.write('', (error) => resolve(!error)));
}

/** A reader such as `head` closes the pipe when it has enough. That is not a failure. */
export function exitOnOutputError(error: NodeJS.ErrnoException): never {
  process.exit(error.code === 'EPIPE' ? 0 : 1);
}

export function printJson(value: unknown): void {
  for (const line of JSON.stringify(value, null, 2).split('\n')) print(line);
}

/** Numbers are aligned to the right. */
export function printTable(headings: string[], rows: Cell[][]): void {
  const texts = [headings, ...rows].map((row) => row.map((cell) => printable(String(cell ?? '-'))));
  const widths = headings.map((_, column) =>
    texts.reduce((widest, row) => Math.max(widest, stringWidth(row[column] ?? '')), 0),
  );
  const numeric = headings.map((_, column) => rows.some((row) => typeof row[column] === 'number'));
  for (const row of texts) {
    const padded = row.map((text, column) => {
      const padding = ' '.repeat((widths[column] ?? 0) - stringWidth(text));
      return numeric[column] ? padding + text : text + padding;
    });
    print(padded.join('  ').trimEnd());
  }
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
