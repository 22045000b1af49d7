import { useState } from 'preact/hooks';
import { refresh } from './resource.js';

export interface Action {
  busy: boolean;
  error?: Error;
  /** Does nothing while earlier work is under way. Afterwards the screen is read again. */
  run: (work: () => Promise<unknown>) => void;
}

export function useAction(onError?: (error: Error) => void): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ busy: false });
  const run: Action['run'] = (work) => {
    if (state.busy) return;
    setState({ busy: true });
    void work()
      .then(
        () => setState({ busy: false }),
        (error: Error) => {
          setState({ busy: false, error });
          onError?.(error);
        },
      )
      .finally(refresh);
  };
  return { ...state, run };
}
