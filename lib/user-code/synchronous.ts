import { describeThrown } from './describe.js';
import { describeLocation, thrownAt } from './location.js';

type AnyFunction = (...args: unknown[]) => unknown;

/** What a user's code threw, after its file and line if those are known. */
export function describeThrownAt(error: unknown): string {
  const location = thrownAt(error);
  return `${location ? `${describeLocation(location)}: ` : ''}${describeThrown(error)}`;
}

function guarded(call: AnyFunction): AnyFunction {
  return (...args) => {
    let result: unknown;
    try {
      result = call(...args);
    } catch (error) {
      throw new Error(describeThrownAt(error));
    }
    if (!(result instanceof Promise)) return result;
    // If it failed later with nobody waiting for it, that would end the process.
    result.catch(() => undefined);
    throw new Error('it returned a promise, and must return its result at once');
  };
}

/** A copy of a user's definition whose functions never return a promise, and whose errors name their line. */
export function withSynchronousFunctions<Value>(value: Value): Value {
  if (typeof value === 'function') return guarded(value as AnyFunction) as Value;
  if (Array.isArray(value)) return value.map(withSynchronousFunctions) as Value;
  if (typeof value !== 'object' || value === null || value instanceof RegExp) return value;
  const entries = Object.entries(value).map(([name, each]) => [
    name,
    withSynchronousFunctions<unknown>(each),
  ]);
  return Object.fromEntries(entries) as Value;
}
