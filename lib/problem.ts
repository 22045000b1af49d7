import { STATUS_CODES } from 'node:http';
import type { FastifyReply } from 'fastify';

/** Answers with RFC 9457 problem details. */
export function sendProblem(reply: FastifyReply, status: number, detail: string): FastifyReply {
  const problem = { type: 'about:blank', title: STATUS_CODES[status], status, detail };
  return reply.code(status).type('application/problem+json').send(problem);
}
