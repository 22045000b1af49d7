const EXAMPLES = 5;

export interface Finding {
  count: number;
  examples: string[];
}

/** The ways in which a run broke a promise. Only a few examples of each are kept. */
export class Findings {
  readonly byKind: Record<string, Finding> = {};

  add(kind: string, example: string): void {
    const finding = (this.byKind[kind] ??= { count: 0, examples: [] });
    if (finding.count++ < EXAMPLES) finding.examples.push(example);
  }

  /** Runs a step whose failure must not hide what the later ones would find. */
  async attempt(kind: string, step: () => Promise<unknown>): Promise<void> {
    await step().catch((error: Error) => this.add(kind, error.message));
  }
}
