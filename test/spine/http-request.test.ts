import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { httpRequest } from '../../services/cli/http-request.js';

async function serving(listener: RequestListener): Promise<URL> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
}

it.each(['POST', 'DELETE'])('sends the whole body of a %s', async (method) => {
  const url = await serving(async (request, response) => response.writeHead(201).end(await text(request)));
  const answer = await httpRequest(url, { method, headers: {}, body: '"größe"' });
  expect([answer.statusCode, await answer.body.json()]).toEqual([201, 'größe']);
});

it('fails when the connection is closed before the answer', async () => {
  const url = await serving((request) => request.socket.destroy());
  await expect(httpRequest(url, { method: 'GET', headers: {} })).rejects.toThrow('socket hang up');
});

it('does not take half an answer for a whole one', async () => {
  const url = await serving((request, response) => {
    response.writeHead(200, { 'content-length': 10 }).write('half', () => request.socket.destroy());
  });
  const answer = await httpRequest(url, { method: 'GET', headers: {} });
  await expect(answer.body.text()).rejects.toThrow('aborted');
});
