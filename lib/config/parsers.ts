import type { Parser } from './settings.js';

export interface Address {
  host: string;
  port: number;
}

export function matching(pattern: RegExp, allowed: string): Parser<string> {
  return (text) => {
    if (!pattern.test(text)) throw new Error(allowed);
    return text;
  };
}

export function oneOf<const Choice extends string>(choices: readonly Choice[]): Parser<Choice> {
  return (text) => {
    const choice = choices.find((each) => each === text.toLowerCase());
    if (choice === undefined) throw new Error(`one of ${choices.join(', ')}`);
    return choice;
  };
}

export function flag(text: string): boolean {
  return ['true', '1'].includes(oneOf(['true', 'false', '1', '0'])(text));
}

export function integer(least: number, most: number): Parser<number> {
  return (text) => {
    const value = Number(text);
    if (/^\d+$/.test(text) && value >= least && value <= most) return value;
    throw new Error(`a whole number from ${least} to ${most}`);
  };
}

export function address(text: string): Address {
  const [, bracketed, plain, port] = /^(?:\[([0-9a-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(text) ?? [];
  const host = bracketed ?? plain;
  if (host === undefined || Number(port) > 65535) throw new Error('host:port, such as 127.0.0.1:8080');
  return { host, port: Number(port) };
}

export function url(...schemes: string[]): Parser<string> {
  return (text) => {
    if (URL.canParse(text) && schemes.some((scheme) => text.startsWith(`${scheme}://`))) return text;
    throw new Error(`a URL that starts with ${schemes.map((scheme) => `${scheme}://`).join(' or ')}`);
  };
}

export function commaSeparated<Item>(parse: Parser<Item>): Parser<Item[]> {
  return (text) => {
    const items = text.split(/[\s,]+/).filter((item) => item !== '');
    return (items.length > 0 ? items : [text]).map(parse);
  };
}

/** The URL at which this machine reaches something that listens on `address`. */
export function localUrl({ host, port }: Address): string {
  const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}
