import { Ajv } from 'ajv';
import type { FastifyInstance } from 'fastify';

/** Paths and queries are text, and are converted. A JSON body has types of its own: `true` is not a rate of 1. */
export function validateRequests(api: FastifyInstance): void {
  // With strict numbers, `1e999` would become Infinity and be compared with no minimum or maximum.
  const options = { useDefaults: true, removeAdditional: true, strictNumbers: false, allowUnionTypes: true };
  const exact = new Ajv(options);
  const converting = new Ajv({ ...options, coerceTypes: true });
  api.setValidatorCompiler(({ schema, httpPart }) =>
    (httpPart === 'body' ? exact : converting).compile(schema),
  );
}
