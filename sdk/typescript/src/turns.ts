/** Keeps calls that share a name in the order in which they were made. */
export class Turns {
  private readonly last = new Map<string, Promise<unknown>>();

  /** `begun` resolves once all earlier turns of these names have ended. */
  take(names: string[]) {
    const { last } = this;
    const begun = Promise.all(new Set(names.map((name) => last.get(name))));
    let end!: () => void;
    const ended = new Promise<void>((resolve) => (end = resolve)).then(async () => {
      await begun;
      for (const name of names) if (last.get(name) === ended) last.delete(name);
    });
    for (const name of names) last.set(name, ended);
    return { begun, end };
  }
}
