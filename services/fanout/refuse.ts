import { RequestError } from '../../lib/errors.js';

/** For a setting that is understood and cannot be taken. `problem` names it. */
export function refuse(problem: string): never {
  throw new RequestError('unprocessable', problem);
}
