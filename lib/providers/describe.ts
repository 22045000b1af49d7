import { providerOf } from './registry.js';

/** What the API, the commands and the console show of a provider. */
export interface ProviderDescription {
  kind: string;
  title: string;
  setup: string[];
  signs_url: boolean;
}

export function describeProvider(kind: string): ProviderDescription {
  const { definition, proofs } = providerOf(kind);
  return {
    kind,
    title: definition.title ?? kind,
    setup: [...(definition.setup ?? [])],
    signs_url: proofs.some(({ signsUrl }) => signsUrl),
  };
}
