// Fastify's own schema compilers, used as late as possible. Left to itself, Fastify loads both when a server is made,
// and compiles the serializer of every route before it listens.
import { createRequire } from 'node:module';
import type { FastifyServerOptions } from 'fastify';

type Controller = NonNullable<FastifyServerOptions['schemaController']>;
type Serialize = (data: unknown) => string;
/** Takes a server's shared schemas and options, and gives a function that compiles the schema of one route. */
type Builder<Compiled> = (schemas: unknown, options: unknown) => (route: unknown) => Compiled;

/** These packages are Fastify's dependencies, so they are looked up from its folder. */
function builderOf<Compiled>(name: string): Builder<Compiled> {
  const besideFastify = createRequire(createRequire(import.meta.url).resolve('fastify'));
  return (besideFastify(name) as () => Builder<Compiled>)();
}

let serializers: Builder<Serialize> | undefined;

const buildValidator: Builder<unknown> = (schemas, options) =>
  builderOf('@fastify/ajv-compiler')(schemas, options);

const buildSerializer: Builder<Serialize> = (schemas, options) => (route) => {
  let serialize: Serialize | undefined;
  return (data) => {
    serializers ??= builderOf<Serialize>('@fastify/fast-json-stringify-compiler');
    serialize ??= serializers(schemas, options)(route);
    return serialize(data);
  };
};

/** For Fastify's `schemaController` option. A route's serializer is compiled for its first answer. */
export const lateCompilers = { compilersFactory: { buildValidator, buildSerializer } } as Controller;
