import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readEnvFile } from '../../lib/config/load.js';

function envPath() {
  const folder = mkdtempSync(join(tmpdir(), 'hooklog-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, '.env');
}

function read(content: string | Buffer) {
  const path = envPath();
  writeFileSync(path, content);
  return readEnvFile(path);
}

test.each([
  ['a byte-order mark and CRLF', '\ufeffA=1\r\n\r\n', '1'],
  ['export, spaces and comments', '## A=0\nexport A = 1 # the first', '1'],
  ['a comment in Latin-1', Buffer.from('# caf\xe9\nA=1', 'latin1'), '1'],
  ['a # inside a value', 'A=x-api-key: ab##cd#  # ours', 'x-api-key: ab##cd#'],
  ['a # that starts a value', 'A=#abc', '#abc'],
  ['a # inside quotes', 'A="a#b #c"# ours', 'a#b #c'],
])('a .env with %s is read as it was meant', (_, content, value) => {
  expect(read(content)).toEqual({ A: value });
});

test('a .env in UTF-16 is refused, not taken for empty', () => {
  expect(() => read(Buffer.from('\ufeffA=1\r\n', 'utf16le'))).toThrow(/\.env.*UTF-8/);
});

test('a folder called .env, such as a Python environment, holds no settings', () => {
  const path = envPath();
  mkdirSync(path);
  expect(readEnvFile(path)).toEqual({});
});
