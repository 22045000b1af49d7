// What HTTP allows a sender (RFC 9110 and 9112), where Node or Fastify would refuse it or answer wrongly.
import { METHODS, type IncomingMessage, type ServerResponse } from 'node:http';
import Fastify, { type FastifyInstance } from 'fastify';
import { codingsIn } from '../../lib/log/content-encoding.js';
import { answerNoRoute, unroutableAsProblems } from '../../lib/problem.js';
import { lateCompilers } from '../../lib/schema-compilers.js';

const HEADER_BYTES = 16 * 1024;

export function createServer(): FastifyInstance {
  const app = Fastify({
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true, maxParamLength: HEADER_BYTES },
    ...unroutableAsProblems,
    schemaController: lateCompilers,
    // No provider waits this long for its answer.
    requestTimeout: 30_000,
    // Longer than a load balancer's idle timeout, so that hooklog never closes a connection just as the balancer
    // sends a request on it.
    keepAliveTimeout: 75_000,
    return503OnClosing: false,
    http: { headersTimeout: 10_000, connectionsCheckingInterval: 1000, maxHeaderSize: HEADER_BYTES },
  });
  app.setNotFoundHandler(answerNoRoute);
  // Keeps Fastify from reading a body. It would refuse an odd content type, and use memory that nothing counts.
  for (const method of METHODS) app.addHttpMethod(method, { hasBody: false, overrideExisting: true });

  const { server } = app;
  // Node would silently drop the headers after the thousandth. Their size is limited anyway.
  server.maxHeadersCount = 0;
  // Node would give up the request of a sender that closes its half of the connection and waits for the answer.
  Object.assign(server, { httpAllowHalfOpen: true });
  // Node would ask for a body that is about to be refused, and answer 417 to any other expectation.
  for (const event of ['checkContinue', 'checkExpectation'])
    server.on(event, (request, response) => server.emit('request', request, response));
  return app;
}

/** Sends `100 Continue` if the sender waits for it. Other expectations are ignored. */
export function askForBody({ headers, httpVersion }: IncomingMessage, response: ServerResponse): void {
  if (headers.expect && httpVersion !== '1.0' && /\b100-continue\b/i.test(headers.expect))
    response.writeContinue();
}

/** Node joins repeated header lines with commas. Where every line says the same, this keeps one. */
export function mergeRepeatedHeaders(request: IncomingMessage, names: readonly string[]): void {
  for (const name of names) {
    if (!request.headers[name]?.includes(', ')) continue;
    const [first, ...others] = request.headersDistinct[name] ?? [];
    if (others.every((line) => line === first)) request.headers[name] = first;
  }
}

/** The URL that the sender called, as far as the request tells. */
export function urlOf({ url = '', headers }: IncomingMessage): string {
  if (!url.startsWith('/')) return url;
  const [host] = String(headers['x-forwarded-host'] ?? headers.host).split(',', 1);
  return `https://${host}${url}`;
}

/** Node undoes `chunked` only, and passes on a body with any other transfer coding still applied. */
export function hasUnknownTransferCoding({ headers }: IncomingMessage): boolean {
  const header = headers['transfer-encoding'];
  return header !== undefined && codingsIn(header).some((name) => name !== 'chunked');
}

/**
 * Whether a GET or HEAD only checks that the URL exists. Some providers send events by GET, and a 200 would tell
 * them that one was stored. `providerHeaders` are the headers that the source's provider sends with an event.
 */
export function isProbe({ url = '', headers }: IncomingMessage, providerHeaders: readonly string[]): boolean {
  const hasBody = Number(headers['content-length']) > 0 || headers['transfer-encoding'] !== undefined;
  const isOfEvent = (name: string): boolean =>
    /signature|hmac/.test(name) || (name !== 'content-type' && providerHeaders.includes(name));
  return !/\?./.test(url) && !hasBody && !Object.keys(headers).some(isOfEvent);
}
