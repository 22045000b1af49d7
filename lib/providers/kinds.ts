import { anynote } from './anynote.js';
import type { Provider, ProviderKind } from './provider.js';
import { standard } from './standard.js';

/** The notes provider speaks Standard Webhooks. It differs only in that its events have read models. */
export const providers: Readonly<Record<ProviderKind, Provider>> = { notes: standard, anynote, standard };

export const PROVIDER_KINDS = Object.keys(providers) as ProviderKind[];

export function isProviderKind(name: string): name is ProviderKind {
  return Object.hasOwn(providers, name);
}
