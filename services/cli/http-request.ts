// A command makes a few requests and ends. Loading undici, and compiling its parser, would be half of its work.
import { request as plainRequest, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { json, text } from 'node:stream/consumers';

/** How long the server may send nothing. */
const SILENCE_MS = 300_000;
const CONNECT_MS = 10_000;

export interface HttpRequest {
  method: string;
  /** In place of the URL's. It is sent as it is, where a URL would drop a segment such as `..`. */
  path?: string;
  headers: OutgoingHttpHeaders;
  body?: string | Buffer | undefined;
  signal?: AbortSignal | undefined;
}

export interface HttpAnswer {
  statusCode: number;
  /** Read it once: as a stream, as text or as JSON. */
  body: Readable & { text(): Promise<string>; json(): Promise<unknown> };
}

/** Resolves when the answer's headers have arrived. It follows no redirect. */
export async function httpRequest(
  url: URL,
  { method, path = url.pathname + url.search, headers, body, signal }: HttpRequest,
): Promise<HttpAnswer> {
  const request = url.protocol === 'https:' ? (await import('node:https')).request : plainRequest;
  const length = body !== undefined && { 'content-length': Buffer.byteLength(body) };
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    const sending = request(
      url,
      { method, path, headers: { ...headers, ...length }, timeout: CONNECT_MS, signal },
      resolve,
    );
    // This takes the place of the first limit once the socket is connected.
    sending.setTimeout(SILENCE_MS, () => sending.destroy(new Error('no answer in time')));
    sending.on('error', reject).end(body);
  });
  return {
    statusCode: answer.statusCode ?? 0,
    body: Object.assign(answer, { text: () => text(answer), json: () => json(answer) }),
  };
}
